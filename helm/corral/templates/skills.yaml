{{- range $name, $skill := .Values.skills }}
{{- with $skill.files }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "corral.name" $ }}-skill-{{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "corral.labels" (list $ "broker") | nindent 4 }}
data:
  {{- range $path, $text := . }}
  {{ include "corral.skillKey" $path | quote }}: {{ toJson $text }}
  {{- end }}
{{- end }}
{{- end }}
