# yaml-language-server: $schema=../corral.schema.json
# The config of docker-compose.yml. The services follow edits to it.

hosts:
  - {name: ollama, url: "${OLLAMA_URL}", slots: 1}

teams:
  admin: {admin: true, key_sha256: ["${file:/secrets/admin-key-sha256}"]}

listen: 0.0.0.0:8080
grpc_listen: 0.0.0.0:50051
metrics_listen: 0.0.0.0:9100
database: postgresql://corral:${file:/secrets/postgres-password}@postgres:5432/corral
service_secret: ${file:/secrets/service-secret}
peers:
  gateway: dns:///gateway:50051
  checkpoint: dns:///checkpoint:50051
  broker: dns:///broker:50051
  router: dns:///router:50051
  agent: dns:///agent:50051
