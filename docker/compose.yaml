# The proxy and its Qdrant. Copy .env.example to .env first. See docs/compose.md.

# By default a project is named after its folder, and Dify's is called `docker` too.
name: ragsplice

x-proxy: &proxy
  build:
    context: ..
    dockerfile: docker/Dockerfile
  env_file: .env
  networks:
    default:
      aliases: [ragsplice]
    private:
  extra_hosts: ["host.docker.internal:host-gateway"]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # Above limits.drain_ms, so that open answers finish.
  stop_grace_period: 40s

x-environment: &environment
  RAGSPLICE_CONFIG: /etc/ragsplice/ragsplice.toml
  RAGSPLICE_API_KEY: ${RAGSPLICE_API_KEY:?set it in docker/.env}
  RAGSPLICE_UPSTREAM: ${RAGSPLICE_UPSTREAM:?set it in docker/.env}
  RAGSPLICE_QDRANT_URL: http://ragsplice-qdrant:6334
  # A profile cannot change a service outside it, so the writer learns of Redis from the profile's variable.
  RAGSPLICE_REDIS_URL: ${COMPOSE_PROFILES:+redis://ragsplice-redis:6379}

x-documents: &documents
  type: bind
  source: ${DOCUMENTS_DIR:-../samples}
  target: /documents
  read_only: true
  bind: { create_host_path: false }

x-owner: &owner
  <<: *environment
  RAGSPLICE_DOCS: /documents
  RAGSPLICE_DATABASE_URL: ${DATABASE_PASSWORD:+postgres://ragsplice:${DATABASE_PASSWORD}@ragsplice-postgres:5432/ragsplice}

x-settings: &settings
  type: bind
  source: ${SETTINGS_FILE:-./ragsplice.toml}
  target: /etc/ragsplice/ragsplice.toml
  read_only: true
  bind: { create_host_path: false }

services:
  ragsplice-writer:
    <<: *proxy
    environment: *owner
    ports: ["${PUBLISH_ON:-127.0.0.1:8787}:8787"]
    volumes:
      - *settings
      - *documents
      - data:/data
      - models:/models
    depends_on: [ragsplice-qdrant]

  ragsplice-qdrant:
    image: qdrant/qdrant:v1.17.1
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
    networks: [private]
    volumes: ["vectors:/qdrant/storage"]
    restart: unless-stopped

  ragsplice-node:
    <<: *proxy
    profiles: [cluster]
    deploy:
      replicas: ${REPLICAS:-2}
    environment:
      <<: *owner
      # Never empty, so that with no password a node waits for PostgreSQL instead of starting a store of its own.
      RAGSPLICE_DATABASE_URL: postgres://ragsplice:${DATABASE_PASSWORD:-}@ragsplice-postgres:5432/ragsplice
    ports: ["127.0.0.1::8787"]
    volumes:
      - *settings
      - *documents
      # Unnamed, so that each node has its own.
      - /data
      - models:/models
    depends_on: [ragsplice-postgres, ragsplice-qdrant, ragsplice-redis]

  ragsplice-postgres:
    image: postgres:15-alpine
    profiles: [cluster]
    environment:
      POSTGRES_USER: ragsplice
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:-}
    networks: [private]
    volumes: ["record:/var/lib/postgresql/data"]
    restart: unless-stopped

  ragsplice-replica:
    <<: *proxy
    profiles: [replicas]
    deploy:
      replicas: ${REPLICAS:-2}
    environment:
      <<: *environment
      RAGSPLICE_WRITER: http://ragsplice-writer:8787
    ports: ["127.0.0.1::8787"]
    volumes:
      - *settings
      # Unnamed, so that each replica has its own.
      - /data
      - models:/models
    depends_on:
      ragsplice-writer: { condition: service_healthy }
      ragsplice-redis: { condition: service_started }

  ragsplice-redis:
    image: redis:7-alpine
    profiles: [cluster, replicas]
    # Nothing in it needs to outlive a restart.
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    networks: [private]
    restart: unless-stopped

networks:
  private:
    internal: true

volumes:
  data:
  models:
  record:
  vectors:
