{{- $config := include "corral.config" . | fromYaml }}
{{- $secret := include "corral.secret" . }}
{{- range $service, $own := .Values.services }}
{{- $it := mergeOverwrite (deepCopy $.Values.defaults) $own }}
{{- $id := list $ $service }}
{{- $isEdge := eq $service "edge" }}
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
      labels: {{- include "corral.labels" $id | nindent 8 }}
      {{- /* A running process follows every other key. */}}
      {{- $readAtStart := pick $config "log_level" "otlp_endpoint" "max_request_bytes" "request_memory_bytes" "stall_seconds" "tls" | toJson | sha256sum }}
      annotations: {{ merge (dict "checksum/config" $readAtStart) $it.podAnnotations | toJson }}
    spec:
      {{- include "corral.podBasics" (list $ 10001) | nindent 6 }}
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
      containers:
        - name: {{ $service }}
          image: {{ $it.image | default (include "corral.image" $) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [corral, serve, {{ $service }}]
          {{- include "corral.containerSecurity" $ | nindent 10 }}
          resources: {{ toJson $it.resources }}
          ports:
            - {{ $isEdge | ternary "{name: http, containerPort: 8080}" "{name: grpc, containerPort: 50051}" }}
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
            {{- range $it.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ include "corral.name" $ }}}}
        - {name: tmp, emptyDir: {}}
        {{- with $.Values.tls.existingSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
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
