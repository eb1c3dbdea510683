{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $labels := include "corral.selector" (list . "") | fromYaml }}
{{- $ours := dict "podSelector" (dict "matchLabels" $labels) }}
{{- $callers := dict "postgres" (list "gateway" "checkpoint" "broker" "agent") "ollama" (list "gateway") }}
{{- range $component := concat (keys .Values.services) (keys $callers) | sortAlpha }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "corral.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "corral.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if hasKey $callers $component }}
    - from:
        - podSelector:
            matchLabels: {{ toJson $labels }}
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: {{ get $callers $component | toJson }}}
    {{- else }}
    {{- if eq $component "edge" }}
    - ports: [{port: http}]
      {{- with $policy.httpFrom }}
      from: {{ append . $ours | toJson }}
      {{- end }}
    {{- else }}
    - ports: [{port: grpc}]
      from: {{ append $policy.grpcFrom $ours | toJson }}
    {{- end }}
    - ports: [{port: metrics}]
      {{- with $policy.metricsFrom }}
      from: {{ append . $ours | toJson }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
