apiVersion: v1
kind: ConfigMap
metadata: {{- include "corral.metadata" (list . "") | nindent 2 }}
data:
  corral.yaml: | {{- include "corral.config" . | nindent 4 }}
