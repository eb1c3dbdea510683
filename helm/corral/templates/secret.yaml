{{- if not .Values.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "corral.name" .)).data | default dict }}
{{- $key := get $kept "admin-key" | b64dec | default (printf "corral-%s" (randAlphaNum 48)) }}
apiVersion: v1
kind: Secret
metadata: {{- include "corral.metadata" (list . "") | nindent 2 }}
  annotations:
    # The database's volume outlasts an uninstall, so its password must too.
    helm.sh/resource-policy: keep
data:
  admin-key: {{ b64enc $key | quote }}
  admin-key-sha256: {{ sha256sum $key | b64enc | quote }}
  {{- range $name := list "service-secret" "postgres-password" }}
  {{ $name }}: {{ get $kept $name | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
