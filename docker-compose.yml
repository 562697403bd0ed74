# docker compose up --detach
# docker compose exec registry hookline status
#
# With Jaeger, Prometheus and Grafana:
# docker compose --env-file deploy/compose/observability.env up --detach
#
# docs/deployment.md has the variables, and how to read the keys.

x-hookline: &hookline
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args:
      GO_IMAGE: ${GO_IMAGE:-golang:1.26-alpine}
  volumes: ["secrets:/secrets:ro"]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # A dispatcher takes up to 45 seconds to drain.
  stop_grace_period: 60s
  healthcheck:
    test: [CMD, hookline, probe]
    interval: 5s
    start_period: 60s
  # A service would wait for NATS by itself. This keeps NATS up while the service drains.
  depends_on:
    nats: {condition: service_started}
  logging: &logging
    driver: json-file
    options: {max-size: 20m, max-file: "5"}

x-settings: &settings
  HOOKLINE_OPS_LISTEN: ":8081"
  HOOKLINE_ALLOW_NETWORKS: ${HOOKLINE_ALLOW_NETWORKS:-}
  HOOKLINE_AUTO_CREATE_TENANTS: ${HOOKLINE_AUTO_CREATE_TENANTS:-}
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: ${OTEL_EXPORTER_OTLP_TRACES_ENDPOINT:-}

x-server: &server
  restart: unless-stopped
  logging: *logging

x-needs-secrets: &needs-secrets
  depends_on:
    secrets: {condition: service_completed_successfully}

services:
  registry:
    <<: *hookline
    command: [registry]
    user: "65532:65532"
    environment:
      <<: *settings
      HOOKLINE_NATS_URL_FILE: /secrets/registry-nats-url
      HOOKLINE_DATABASE_URL_FILE: /secrets/database-url
      HOOKLINE_ADMIN_KEY_FILE: /secrets/admin-key
      HOOKLINE_ENCRYPTION_KEYS_FILE: /secrets/encryption-keys
      HOOKLINE_PUBLIC_URL: ${HOOKLINE_PUBLIC_URL:-}
      HOOKLINE_TRACE_URL: ${HOOKLINE_TRACE_URL:-}
      # For client commands in this container.
      HOOKLINE_SERVER: http://127.0.0.1:8080
      HOOKLINE_KEY_FILE: /secrets/admin-key
    ports: ["127.0.0.1:${API_PORT:-8080}:8080"]
    depends_on:
      nats: {condition: service_started}
      postgres: {condition: service_started}

  fanout:
    <<: *hookline
    command: [fanout]
    user: "65533:65533"
    environment:
      <<: *settings
      HOOKLINE_NATS_URL_FILE: /secrets/fanout-nats-url

  dispatcher:
    <<: *hookline
    command: [dispatcher]
    user: "65531:65531"
    environment:
      <<: *settings
      HOOKLINE_NATS_URL_FILE: /secrets/dispatcher-nats-url
      HOOKLINE_ENCRYPTION_KEYS_FILE: /secrets/encryption-keys

  # Runs once before the others. It needs only a shell, which the image of NATS has.
  secrets:
    image: &nats-image ${NATS_IMAGE:-nats:2.15.3-alpine}
    command: [sh, /secrets.sh]
    network_mode: none
    volumes:
      - ./deploy/compose/secrets.sh:/secrets.sh:ro
      - secrets:/secrets
      - nats:/nats

  nats:
    <<: [*server, *needs-secrets]
    image: *nats-image
    command: [sh, -c, ". /secrets/nats-passwords && exec nats-server --config /etc/nats/nats.conf"]
    user: "65530:65530"
    environment:
      NATS_STORE_DIR: /data
    volumes:
      - ./deploy/nats:/etc/nats:ro
      - secrets:/secrets:ro
      - nats:/data
    ports: ["127.0.0.1:${NATS_PORT:-4222}:4222"]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 60s

  postgres:
    <<: [*server, *needs-secrets]
    image: ${POSTGRES_IMAGE:-postgres:17-alpine}
    environment:
      POSTGRES_USER: hookline
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes:
      - secrets:/secrets:ro
      - postgres:/var/lib/postgresql/data
    shm_size: 256m
    # On SIGTERM it would wait for every client to leave.
    stop_signal: SIGINT
    stop_grace_period: 60s
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --username=hookline]
      interval: 5s
      start_period: 60s

  jaeger:
    <<: *server
    profiles: [observability]
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.12.0}
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]

  prometheus:
    <<: *server
    profiles: [observability]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]

  grafana:
    <<: [*server, *needs-secrets]
    profiles: [observability]
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.2.0}
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/hookline.json
    volumes:
      - ./deploy/grafana/datasources.yaml:/etc/grafana/provisioning/datasources/hookline.yaml:ro
      - ./deploy/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/hookline.yaml:ro
      - ./deploy/grafana/hookline.json:/etc/grafana/dashboards/hookline.json:ro
      - secrets:/secrets:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]

volumes:
  secrets:
  nats:
  postgres:
  prometheus:
  grafana:
