{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "corral.metadata" (list $ "") | nindent 2 }}
  annotations: {{ include "corral.ingressAnnotations" (list $ . "HTTP") }}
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
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "corral.name" $ }}-edge, port: {name: http}}}
{{- end }}
{{- end }}
