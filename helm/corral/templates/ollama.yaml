{{- if .Values.ollama.enabled }}
{{- $id := list . "ollama" }}
{{- $it := .Values.ollama }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "corral.metadata" $id | nindent 2 }}
spec:
  serviceName: {{ include "corral.name" . }}-ollama
  replicas: {{ $it.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "corral.selector" $id | nindent 6 }}
  template:
    metadata:
      # No version, or each upgrade of corral would unload every model.
      labels: {{ include "corral.podLabels" (list (include "corral.selector" $id) $it) }}
    spec:
      {{- include "corral.podBasics" (list . 10001 $it) | nindent 6 }}
      {{- with $it.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      nodeSelector: {{ toJson $it.nodeSelector }}
      tolerations: {{ toJson $it.tolerations }}
      {{- with $it.models }}
      initContainers:
        - name: pull
          image: {{ quote $it.image }}
          command: {{ concat (list "sh" "-c" ($.Files.Get "files/pull-models.sh") "pull-models") . | toJson }}
          {{- include "corral.containerSecurity" $ | nindent 10 }}
          resources: {{ toJson $it.resources }}
          env:
            - {name: HOME, value: /data}
            {{- range $it.env }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts: [{name: data, mountPath: /data}, {name: tmp, mountPath: /tmp}]
      {{- end }}
      containers:
        - name: ollama
          image: {{ quote $it.image }}
          {{- include "corral.containerSecurity" . | nindent 10 }}
          resources: {{ toJson $it.resources }}
          ports: [{name: ollama, containerPort: 11434}]
          readinessProbe: {httpGet: {path: /api/version, port: ollama}, timeoutSeconds: 5}
          env:
            - {name: HOME, value: /data}
            - {name: OLLAMA_HOST, value: "0.0.0.0:11434"}
            - {name: OLLAMA_NUM_PARALLEL, value: {{ quote $it.slots }}}
            {{- range $it.env }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts: [{name: data, mountPath: /data}, {name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
  {{- include "corral.dataVolume" $it | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "corral.metadata" $id | nindent 2 }}
spec:
  # Headless, so that the gateway finds each pod, and chooses among them itself.
  clusterIP: None
  selector: {{- include "corral.selector" $id | nindent 4 }}
  ports: [{name: ollama, port: 11434, targetPort: ollama}]
{{- end }}
