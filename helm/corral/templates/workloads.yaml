{{- $config := include "corral.config" . | fromYaml }}
{{- $secret := include "corral.secret" . }}
{{- range $service := keys .Values.services | sortAlpha }}
{{- $id := list $ $service }}
{{- $it := include "corral.workload" $id | fromJson }}
{{- $isEdge := eq $service "edge" }}
{{- $relays := and $isEdge $.Values.edgeRelays }}
{{- if $relays }}
{{- /* They may hold a host's `ca_file`. */}}
{{- $gateway := include "corral.workload" (list $ "gateway") | fromJson }}
{{- range $key := list "volumes" "volumeMounts" }}
{{- $_ := set $it $key (concat (get $it $key) (get $gateway $key) | uniq) }}
{{- end }}
{{- end }}
{{- $skills := eq $service "broker" | ternary $.Values.skills dict }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "corral.metadata" $id | nindent 2 }}
spec:
  {{- if not $it.autoscaling.enabled }}
  replicas: {{ $it.replicas }}
  {{- end }}
  # Callers look for new pods every 30 s, and must have found this one before an old one leaves.
  minReadySeconds: 35
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "corral.selector" $id | nindent 6 }}
  template:
    metadata:
      labels: {{ include "corral.podLabels" (list (include "corral.labels" $id) $it) }}
      {{- /* A running process follows every other key. */}}
      {{- $readAtStart := pick $config "log_level" "otlp_endpoint" "max_request_bytes" "request_memory_bytes" "stall_seconds" "tls" | toJson | sha256sum }}
      annotations: {{ merge (dict "checksum/config" $readAtStart) $it.podAnnotations | toJson }}
    spec:
      {{- include "corral.podBasics" (list $ 10001 $it) | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $.Values.shutdown.noticeSeconds $.Values.shutdown.drainSeconds 30 }}
      nodeSelector: {{ toJson $it.nodeSelector }}
      tolerations: {{ toJson $it.tolerations }}
      affinity: {{ toJson $it.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "corral.selector" $id | nindent 14 }}
      initContainers: {{ toJson $it.initContainers }}
      containers:
        - name: {{ $service }}
          image: {{ $it.image | default (include "corral.image" $) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [corral, serve, {{ $service }}{{ if $relays }}, gateway{{ end }}]
          {{- include "corral.containerSecurity" $ | nindent 10 }}
          resources: {{ toJson $it.resources }}
          ports:
            {{- if $isEdge }}
            - {name: http, containerPort: 8080}
            {{- end }}
            {{- if or $relays (not $isEdge) }}
            - {name: grpc, containerPort: 50051}
            {{- end }}
            - {name: metrics, containerPort: 9100}
          # Over HTTP, since the kubelet's gRPC probes cannot use TLS.
          startupProbe: {httpGet: {path: /livez, port: metrics}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /livez, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 2, timeoutSeconds: 5}
          envFrom: {{ toJson $it.envFrom }}
          env:
            - {name: CORRAL_CONFIG, value: /etc/corral/corral.yaml}
            - name: CORRAL_POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: CORRAL_SERVICE_SECRET
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: service-secret}}
            - name: CORRAL_ADMIN_KEY_SHA256
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: admin-key-sha256}}
            {{- with $.Values.database.existingSecret }}
            - name: CORRAL_DATABASE_URL
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.database.key }}}}
            {{- else }}
            - name: CORRAL_POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: postgres-password}}
            {{- end }}
            {{- range $it.env }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/corral, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $.Values.tls.existingSecret }}
            - {name: tls, mountPath: /etc/corral-tls, readOnly: true}
            {{- end }}
            {{- range $index, $name := keys $skills | sortAlpha }}
            - {name: skill-{{ $index }}, mountPath: /etc/corral-skills/{{ $name }}, readOnly: true}
            {{- end }}
            {{- range $it.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
        {{- range $it.sidecars }}
        - {{ toJson . }}
        {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ include "corral.name" $ }}}}
        - {name: tmp, emptyDir: {}}
        {{- with $.Values.tls.existingSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- range $index, $name := keys $skills | sortAlpha }}
        {{- $skill := get $skills $name }}
        - name: skill-{{ $index }}
          configMap:
            name: {{ $skill.configMap | default (printf "%s-skill-%s" (include "corral.name" $) $name) | quote }}
            # So that its scripts can run.
            defaultMode: 0555
            {{- with $skill.files }}
            items:
              {{- range $path := keys . | sortAlpha }}
              - {key: {{ include "corral.skillKey" $path | quote }}, path: {{ quote $path }}}
              {{- end }}
            {{- end }}
        {{- end }}
        {{- range $it.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "corral.metadata" $id | nindent 2 }}
  {{- if $isEdge }}
  annotations: {{ toJson $.Values.service.annotations }}
  {{- end }}
spec:
  selector: {{- include "corral.selector" $id | nindent 4 }}
  {{- if $isEdge }}
  type: {{ $.Values.service.type }}
  ports: [{name: http, port: {{ $.Values.service.port }}, targetPort: http}]
  {{- else }}
  # Headless, so that a gRPC client sees each replica, and spreads its calls.
  clusterIP: None
  ports: [{name: grpc, port: 50051, targetPort: grpc}]
  {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "corral.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: {{ $it.maxUnavailable }}
  selector:
    matchLabels: {{- include "corral.selector" $id | nindent 6 }}
{{- if $it.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "corral.metadata" $id | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "corral.name" $ }}-{{ $service }}}
  minReplicas: {{ $it.autoscaling.minReplicas }}
  maxReplicas: {{ $it.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $it.autoscaling.targetCPUUtilizationPercentage }}}
{{- end }}
{{- end }}
