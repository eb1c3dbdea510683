image:
  # `make image` builds it. Push it to a registry that the cluster can pull from.
  repository: corral
  # Empty is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The keys of corral.yaml, such as hosts, models, teams, agents and mcpServers. The chart adds the addresses, the
# database and an `admin` team. Running pods take up a change within about a minute. example-values.yaml has more.
config: {}
#  hosts:
#    - {name: gpu-1, url: "http://gpu-1.internal:11434", slots: 2}
#  teams:
#    search: {key_sha256: ["<what `corral keys hash` prints>"], weight: 2}

# A ConfigMap of yours with further agents, each a key NAME.yaml that holds an entry of `config.agents`.
# Helm reads it from the cluster at each install and upgrade, which `helm template` cannot.
agentsConfigMap: ""

# By name, each with either its `files` or a `configMap` of yours whose keys are its files.
skills: {}
#  triage: {configMap: triage-skill}
#  notes: {files: {SKILL.md: "...", scripts/tidy.py: "..."}}

# Each edge pod also runs a gateway replica, so that no token crosses gRPC. It then needs to reach the hosts and the
# database, and mounts the gateway's volumes. Without, a streamed token costs about three times the CPU.
edgeRelays: true

serviceAccount:
  create: false
  # Empty is the release's name if it is created, and else the namespace's default.
  name: ""
  annotations: {}
  # corral never calls the Kubernetes API, but an MCP server or a sidecar may.
  automountToken: false

# False leaves each pod's user and group to the cluster, as OpenShift demands.
fixedUserIds: true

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
  # 0 is enough for every service's most replicas, twice over, as in a rolling upgrade.
  maxConnections: 0
  podLabels: {}
  priorityClassName: ""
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
  # Each pod pulls those that it lacks before it takes calls.
  models: []
  storage: 100Gi
  storageClass: ""
  runtimeClassName: ""
  podLabels: {}
  priorityClassName: ""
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
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Every service reads the whole config, so a ${VARIABLE} in it must be set for all.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  # Containers beside corral's, and before it.
  sidecars: []
  initContainers: []

services:
  edge: {}
  router: {}
  gateway: {}
  agent: {}
  # It runs the MCP servers. `image` here may name one that has them, built as deploy/Dockerfile.tools shows.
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
  # The chart adds those with which ingress-nginx, HAProxy and OpenShift pass on streams, long calls and large
  # bodies. Yours win.
  annotations: {}

# gRPC for callers outside the cluster, who send a team's key.
grpc:
  # Any of agent, broker, checkpoint, gateway and router. Each gets a Service, named as its own with `-grpc`.
  services: []
  type: ClusterIP
  annotations: {}
  # One host for all of them. Most controllers pass gRPC on only over TLS.
  ingress: {enabled: false, className: "", host: "", tlsSecret: "", annotations: {}}

serviceMonitor: {enabled: false, interval: 15s, labels: {}}

# Each list holds NetworkPolicy peers. corral's own pods are always admitted.
networkPolicy:
  enabled: true
  # Empty admits everyone.
  httpFrom: []
  # Empty admits nobody else, but everyone to `grpc.services`.
  grpcFrom: []
  # Empty admits nobody else: this port asks for no key. Name Prometheus here, for instance with
  # [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}].
  metricsFrom: []
