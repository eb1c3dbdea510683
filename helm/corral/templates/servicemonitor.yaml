{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata: {{- include "corral.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  # A pod that drains is not ready, and still counts what it finishes.
  publishNotReadyAddresses: true
  selector: {{- include "corral.selector" (list . "") | nindent 4 }}
  ports: [{name: metrics, port: 9100, targetPort: metrics}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "corral.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "corral.labels" (list . "") | fromYaml | merge (deepCopy .Values.serviceMonitor.labels) | toJson }}
spec:
  # The alert rules look for job="corral", and for `component`.
  jobLabel: app.kubernetes.io/name
  podTargetLabels: [app.kubernetes.io/component]
  selector:
    matchLabels: {{- include "corral.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ quote .Values.serviceMonitor.interval }}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: component}
{{- end }}
