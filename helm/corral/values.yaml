image:
  # `make image` builds it. Push it to a registry that the cluster can pull from.
  repository: corral
  # Empty is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The keys of corral.yaml, such as hosts, models, teams and mcpServers. The chart adds the addresses, the
# database and an `admin` team. Running pods take up a change within about a minute.
config: {}
#  hosts:
#    - {name: gpu-1, url: "http://gpu-1.internal:11434", slots: 2}

# A Secret with `service-secret` and `admin-key-sha256`, and for the bundled PostgreSQL `postgres-password`.
# Empty makes one, and keeps it across upgrades. That needs Helm to see the cluster, so name your own wherever
# manifests come from `helm template`.
existingSecret: ""

database:
  # A Secret that holds a postgresql:// URL. Empty runs the bundled PostgreSQL.
  existingSecret: ""
  key: url

# For trying corral out: one pod, with no backups.
postgres:
  image: pgvector/pgvector:pg18
  storage: 5Gi
  storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# Ollama in the cluster. Each pod becomes a host, beside any in `config.hosts`.
ollama:
  enabled: false
  image: ollama/ollama:0.24.0
  replicas: 1
  # Calls that a pod serves at once.
  slots: 1
  storage: 100Gi
  storageClass: ""
  runtimeClassName: ""
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  resources:
    limits: {nvidia.com/gpu: 1}
  env: []

# For all six services. Any key can be set again for one of them, under `services`.
defaults:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # The target is a share of the CPU request. A process can use about one core.
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, targetCPUUtilizationPercentage: 300}
  # Of the disruption budget.
  maxUnavailable: 1
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Every service reads the whole config, so a ${VARIABLE} in it must be set for all.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []

services:
  edge: {}
  router: {}
  gateway: {}
  agent: {}
  # It runs the MCP servers. `image` here may name a full reference of one that has them.
  broker: {}
  checkpoint: {}

# After SIGTERM a pod takes requests for `noticeSeconds`, and then has `drainSeconds` to finish them.
shutdown: {noticeSeconds: 5, drainSeconds: 120}

tls:
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager writes. It turns on TLS for HTTP and gRPC.
  existingSecret: ""
  # A name on that certificate. Empty is that of the edge's Service.
  serverName: ""

# The edge's.
service: {type: ClusterIP, port: 8080, annotations: {}}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  # Let the controller pass on streams, long requests and bodies of 32 MiB.
  annotations: {}

serviceMonitor: {enabled: false, interval: 15s, labels: {}}

# Each list holds NetworkPolicy peers. corral's own pods are always admitted.
networkPolicy:
  enabled: true
  # Empty admits everyone.
  httpFrom: []
  metricsFrom: []
  # Empty admits nobody else.
  grpcFrom: []
