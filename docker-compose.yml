# docker compose up --build --detach
# docker compose run --rm secrets cat /keys/admin-key
#
# With an NVIDIA GPU:  OLLAMA_URL=http://ollama-gpu:11434 docker compose --profile gpu up --detach
# With dashboards:     docker compose --profile grafana up --detach
name: corral

x-locked-down: &locked-down
  image: corral:local
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *locked-down
  restart: unless-stopped
  init: true
  stop_grace_period: 45s
  environment:
    CORRAL_CONFIG: /etc/corral/corral.yaml
    OLLAMA_URL: ${OLLAMA_URL:-http://ollama:11434}
  volumes: ["./deploy/compose:/etc/corral:ro", "secrets:/secrets:ro"]
  depends_on:
    secrets: {condition: service_completed_successfully}
    postgres: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9100/readyz')"]
    interval: 10s
    start_period: 60s

x-ollama: &ollama
  image: ollama/ollama:0.24.0
  restart: unless-stopped
  volumes: ["models:/root/.ollama"]

services:
  # With a gateway replica of its own, so that no token crosses gRPC.
  edge: {<<: *service, command: [corral, serve, edge, gateway], ports: ["127.0.0.1:8080:8080"]}
  router: {<<: *service, command: [corral, serve, router]}
  gateway: {<<: *service, command: [corral, serve, gateway]}
  agent: {<<: *service, command: [corral, serve, agent]}
  # uvx and npx run what they fetch into HOME. For servers in the image, see deploy/Dockerfile.tools.
  broker:
    <<: *service
    command: [corral, serve, broker]
    image: ${CORRAL_BROKER_IMAGE:-corral:local}
    tmpfs: ["/tmp:exec"]
  checkpoint: {<<: *service, command: [corral, serve, checkpoint]}

  secrets:
    <<: *locked-down
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [sh, /etc/corral/make-secrets.sh, /secrets, /keys]
    volumes: ["./deploy/compose:/etc/corral:ro", "secrets:/secrets", "keys:/keys"]

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    command: [-c, max_connections=300]
    environment:
      POSTGRES_USER: corral
      POSTGRES_DB: corral
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes: ["database:/var/lib/postgresql", "secrets:/secrets:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, corral]
      interval: 2s
      retries: 30

  ollama: *ollama
  ollama-gpu:
    <<: *ollama
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [prometheus, grafana]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "metrics:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [grafana]
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/corral/dashboard.json
    volumes:
      - ./deploy/grafana/datasource.yaml:/etc/grafana/provisioning/datasources/corral.yaml:ro
      - ./deploy/grafana/dashboard.json:/etc/corral/dashboard.json:ro

volumes: {secrets: {}, keys: {}, database: {}, models: {}, metrics: {}}
