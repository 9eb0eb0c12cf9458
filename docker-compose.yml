# cp .env.example .env, fill it in, then: docker compose up --build --detach
name: mapledger

x-mapledger: &mapledger
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  env_file: .env
  environment: &settings
    MAPLEDGER_DATABASE_URL: postgresql://mapledger:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/mapledger
    MAPLEDGER_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    MAPLEDGER_BLOB_URL: ${MAPLEDGER_BLOB_URL:-file:///var/lib/mapledger-blobs}
    # Only the API is given these.
    MAPLEDGER_ADMIN_KEY: ""
    MAPLEDGER_SIGNING_KEY: ""
  volumes:
    - blobs:/var/lib/mapledger-blobs
    - compiled:/var/cache/mapledger
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-probe: &probe
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 60s

services:
  postgres:
    image: postgres:15
    user: postgres
    restart: unless-stopped
    command: [postgres, --max_connections=300]
    environment:
      POSTGRES_USER: mapledger
      POSTGRES_DB: mapledger
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *probe
      # Over TCP, since the image's first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, mapledger]

  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    # Its messages only wake workers, so it keeps nothing.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]

  migrate:
    <<: *mapledger
    command: [mapledger, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *mapledger
    command: [mapledger, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      MAPLEDGER_ADMIN_KEY: ${MAPLEDGER_ADMIN_KEY:?set it in .env}
      MAPLEDGER_SIGNING_KEY: ${MAPLEDGER_SIGNING_KEY:?set it in .env}
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  worker:
    <<: *mapledger
    command: [mapledger, worker]
    deploy:
      replicas: ${WORKERS:-1}
    healthcheck:
      <<: *probe
      # A worker touches this file each time that it has reported to the database.
      test: [CMD-SHELL, 'find "$$MAPLEDGER_DATA_DIR/worker.alive" -mmin -1 | grep -q .']

volumes:
  database:
  blobs:
  compiled:
