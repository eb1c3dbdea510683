{{- define "corral.config" -}}
{{- $name := include "corral.name" . -}}
{{- $domain := printf "%s.svc" .Release.Namespace -}}
{{- $config := deepCopy .Values.config -}}

{{- $peers := dict -}}
{{- range $service := without (keys .Values.services) "edge" -}}
{{- $_ := set $peers $service (printf "dns:///%s-%s.%s:50051" $name $service $domain) -}}
{{- end -}}
{{- $database := printf "postgresql://corral:${CORRAL_POSTGRES_PASSWORD}@%s-postgres.%s:5432/corral" $name $domain -}}
{{- /* [::] is both IPv4 and IPv6. */ -}}
{{- $ours := dict
  "listen" "[::]:8080"
  "grpc_listen" "[::]:50051"
  "metrics_listen" "[::]:9100"
  "advertise_host" "${CORRAL_POD_IP}"
  "peers" $peers
  "service_secret" "${CORRAL_SERVICE_SECRET}"
  "database" (empty .Values.database.existingSecret | ternary $database "${CORRAL_DATABASE_URL}")
  "shutdown" (dict "notice_seconds" .Values.shutdown.noticeSeconds "drain_seconds" .Values.shutdown.drainSeconds)
-}}
{{- range $key := append (keys $ours) "tls" -}}
{{- if hasKey $config $key }}{{ fail (printf "config.%s is set by the chart; remove it from your values." $key) }}{{ end -}}
{{- end -}}

{{- if .Values.tls.existingSecret -}}
{{- $_ := set $ours "tls" (dict
  "cert_file" "/etc/corral-tls/tls.crt"
  "key_file" "/etc/corral-tls/tls.key"
  "ca_file" "/etc/corral-tls/ca.crt"
  "server_name" (.Values.tls.serverName | default (printf "%s-edge" $name))
) -}}
{{- end -}}

{{- if .Values.ollama.enabled -}}
{{- $url := printf "http://%s-ollama.%s:11434" $name $domain -}}
{{- $pool := dict "name" "ollama" "url" $url "discover" true "slots" .Values.ollama.slots -}}
{{- $_ := set $config "hosts" (append ($config.hosts | default list) $pool) -}}
{{- end -}}

{{- if .Values.skills -}}
{{- $_ := set $config "skills" (append ($config.skills | default list) "/etc/corral-skills") -}}
{{- end -}}

{{- with .Values.agentsConfigMap -}}
{{- $found := lookup "v1" "ConfigMap" $.Release.Namespace . -}}
{{- if not $found }}{{ fail (printf "agentsConfigMap: Helm sees no ConfigMap '%s'; create it, or use config.agents." .) }}{{ end -}}
{{- $agents := $config.agents | default dict -}}
{{- range $file, $text := $found.data -}}
{{- $agent := fromYaml $text -}}
{{- $agentName := regexReplaceAll "\\.(ya?ml|json)$" $file "" -}}
{{- with $agent.Error }}{{ fail (printf "agentsConfigMap: %s is not an agent in YAML: %s" $file .) }}{{ end -}}
{{- if hasKey $agents $agentName }}{{ fail (printf "agentsConfigMap: the agent '%s' is named twice; keep one." $agentName) }}{{ end -}}
{{- $_ := set $agents $agentName $agent -}}
{{- end -}}
{{- $_ := set $config "agents" $agents -}}
{{- end -}}

{{- $admin := dict "admin" true "key_sha256" (list "${CORRAL_ADMIN_KEY_SHA256}") -}}
{{- mergeOverwrite (dict "teams" (dict "admin" $admin)) $config $ours | toYaml -}}
{{- end }}
