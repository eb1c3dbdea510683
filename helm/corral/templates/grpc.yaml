{{- $grpc := .Values.grpc }}
{{- range $service := $grpc.services }}
---
apiVersion: v1
kind: Service
metadata: {{- include "corral.metadata" (list $ (printf "%s-grpc" $service)) | nindent 2 }}
  annotations: {{ toJson $grpc.annotations }}
spec:
  type: {{ $grpc.type }}
  selector: {{- include "corral.selector" (list $ $service) | nindent 4 }}
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
      appProtocol: {{ empty $.Values.tls.existingSecret | ternary "kubernetes.io/h2c" "https" }}
{{- end }}
{{- with $grpc.ingress }}
{{- if .enabled }}
{{- if not $grpc.services }}{{ fail "grpc.ingress leads nowhere; name the services under grpc.services." }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "corral.metadata" (list $ "grpc") | nindent 2 }}
  annotations: {{ include "corral.ingressAnnotations" (list $ . "GRPC") }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}]
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range $service := $grpc.services }}
          # Not a Prefix, in which ingress-nginx allows no dot.
          - path: /corral.api.v1.{{ title $service }}Service/
            pathType: ImplementationSpecific
            backend: {service: {name: {{ include "corral.name" $ }}-{{ $service }}-grpc, port: {name: grpc}}}
          {{- end }}
          # For reflection and health checks.
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "corral.name" $ }}-{{ first $grpc.services }}-grpc, port: {name: grpc}}}
{{- end }}
{{- end }}
