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

{{- define "corral.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "corral.name" .) "") }}
{{- end }}

{{/* Takes (list $ user the-workload's-values). */}}
{{- define "corral.podBasics" -}}
{{- $values := (first .).Values -}}
{{- $user := index . 1 -}}
{{- with include "corral.serviceAccount" (first .) -}}
serviceAccountName: {{ quote . }}
{{ end -}}
{{- with (last .).priorityClassName -}}
priorityClassName: {{ quote . }}
{{ end -}}
automountServiceAccountToken: {{ $values.serviceAccount.automountToken }}
enableServiceLinks: false
imagePullSecrets: {{ $values.imagePullSecrets | toJson }}
securityContext:
  runAsNonRoot: true
  {{- if $values.fixedUserIds }}
  runAsUser: {{ $user }}
  runAsGroup: {{ $user }}
  fsGroup: {{ $user }}
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Takes (list the-chart's-labels the-workload's-values). The chart's win, or the selectors would break. */}}
{{- define "corral.podLabels" -}}
{{ merge (fromYaml (first .)) (last .).podLabels | toJson }}
{{- end }}

{{/* Takes (list $ service). A service's values over the defaults, as JSON. */}}
{{- define "corral.workload" -}}
{{- $values := (first .).Values -}}
{{ mergeOverwrite (deepCopy $values.defaults) (get $values.services (last .)) | toJson }}
{{- end }}

{{/* What the services may hold at once while old pods drain beside new ones. */}}
{{- define "corral.connections" -}}
{{- $each := dict "gateway" 19 "broker" 18 "agent" 36 "checkpoint" 36 "edge" (.Values.edgeRelays | ternary 19 0) -}}
{{- $total := 20 -}}
{{- range $service, $connections := $each -}}
{{- $it := include "corral.workload" (list $ $service) | fromJson -}}
{{- $replicas := $it.autoscaling.enabled | ternary $it.autoscaling.maxReplicas $it.replicas -}}
{{- $total = add $total (mul 2 $replicas $connections) -}}
{{- end -}}
{{- /* In steps, since a change restarts PostgreSQL. */ -}}
{{ mul 300 (div (add $total 299) 300) }}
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

{{/* Takes the path of a skill's file. A ConfigMap's key can hold no slash. */}}
{{- define "corral.skillKey" -}}
{{ sha256sum . | trunc 8 }}-{{ regexReplaceAll "[^A-Za-z0-9._-]" (base .) "-" }}
{{- end }}

{{/* Takes (list $ the-ingress's-values protocol). */}}
{{- define "corral.ingressAnnotations" -}}
{{- $values := (first .).Values -}}
{{- $ours := dict
  "nginx.ingress.kubernetes.io/backend-protocol" (printf "%s%s" (last .) (empty $values.tls.existingSecret | ternary "" "S"))
  "nginx.ingress.kubernetes.io/proxy-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-body-size" ($values.config.max_request_bytes | default 33554432 | int64 | toString)
  "nginx.ingress.kubernetes.io/proxy-read-timeout" "3600"
  "nginx.ingress.kubernetes.io/proxy-send-timeout" "3600"
  "haproxy.org/timeout-server" "1h"
  "haproxy.router.openshift.io/timeout" "1h"
-}}
{{ mergeOverwrite $ours (index . 1).annotations | toJson }}
{{- end }}
