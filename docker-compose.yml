# One host's fleet. docs/fleet.md says how to write the .env file that it needs.
name: shotrank

x-shotrank: &shotrank
  build: .
  image: shotrank:local
  pull_policy: never
  init: true
  restart: unless-stopped
  env_file:
    - path: shotrank.env # Any further settings.
      required: false
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    SHOTRANK_DATABASE_URL: postgresql://shotrank@postgres/shotrank
    SHOTRANK_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0
    SHOTRANK_TOKEN: ${SHOTRANK_TOKEN:?set it in .env}
  volumes:
    - data:/data
    - ${FOOTAGE:?set it in .env to the folder to watch}:/footage:ro
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }
  healthcheck:
    test: [CMD, shotrank, status]
    interval: 60s
    start_period: 30s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: shotrank
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    command: [postgres, -c, max_connections=300, -c, shared_buffers=1GB]
    shm_size: 1gb
    ports: ["127.0.0.1:5432:5432"]
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, shotrank]
      interval: 5s
      retries: 20

  redis:
    image: redis:8
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    # Jobs live in PostgreSQL, so nothing here needs saving.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  migrate:
    <<: *shotrank
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck: { disable: true }

  worker:
    <<: *shotrank
    command: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9100"]
    stop_grace_period: 15s
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:9100/health').raise_for_status()"]
      start_period: 30s

  beat:
    <<: *shotrank
    command: [beat]

  watcher:
    <<: *shotrank
    command: [watch, /footage]

  web:
    <<: *shotrank
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/health').raise_for_status()"]
      start_period: 30s

volumes:
  data:
  database:
