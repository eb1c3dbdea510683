{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $labels := include "corral.selector" (list . "") | fromYaml }}
{{- $ours := dict "podSelector" (dict "matchLabels" $labels) }}
{{- if and .Values.serviceMonitor.enabled (not $policy.metricsFrom) }}
{{- fail "No scrape would be admitted; name Prometheus's pods under networkPolicy.metricsFrom." }}
{{- end }}
{{- $gateways := .Values.edgeRelays | ternary (list "gateway" "edge") (list "gateway") }}
{{- $callers := dict "postgres" (concat $gateways (list "checkpoint" "broker" "agent")) "ollama" $gateways }}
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
    {{- if $.Values.edgeRelays }}
    - ports: [{port: grpc}]
      from: {{ list $ours | toJson }}
    {{- end }}
    {{- else }}
    - ports: [{port: grpc}]
      {{- if or $policy.grpcFrom (not (has $component $.Values.grpc.services)) }}
      from: {{ append $policy.grpcFrom $ours | toJson }}
      {{- end }}
    {{- end }}
    - ports: [{port: metrics}]
      from: {{ append $policy.metricsFrom $ours | toJson }}
    {{- end }}
{{- end }}
{{- end }}
