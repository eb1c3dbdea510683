{{/* Short enough for a suffix, and for a StatefulSet's revision label. */}}
{{- define "corral.name" -}}
{{- $name := contains "corral" .Release.Name | ternary .Release.Name (printf "%s-corral" .Release.Name) -}}
{{- $name | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* The next three take (list $ component). */}}
{{- define "corral.selector" -}}
app.kubernetes.io/name: corral
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "corral.labels" -}}
{{ include "corral.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "corral.metadata" -}}
name: {{ list (include "corral.name" (first .)) (last .) | compact | join "-" }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "corral.labels" . | nindent 2 }}
{{- end }}

{{- define "corral.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "corral.secret" -}}
{{ .Values.existingSecret | default (include "corral.name" .) }}
{{- end }}

{{/* Takes (list $ user). */}}
{{- define "corral.podBasics" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ (first .).Values.imagePullSecrets | toJson }}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "corral.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes the values of a StatefulSet. */}}
{{- define "corral.dataVolume" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      {{- with .storageClass }}
      storageClassName: {{ quote . }}
      {{- end }}
      resources: {requests: {storage: {{ quote .storage }}}}
{{- end }}
