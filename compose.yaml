# A team's server. Put POSTGRES_PASSWORD in .env first: see docs/server.md.
name: adjudica

x-adjudica: &adjudica
  build: .
  restart: unless-stopped
  env_file: .env
  environment:
    ADJUDICA_HOME: /data
    ADJUDICA_URL: ${ADJUDICA_URL:-http://localhost:8000}
    ADJUDICA_DATABASE_URL: postgresql://adjudica@postgres/adjudica
    ADJUDICA_BROKER_URL: redis://redis:6379/0
    # Outside the URL, where some characters would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Choose a password and put it in .env}
    # A proxy on the host arrives from Docker's gateway. The port is published on loopback alone.
    ADJUDICA_TRUSTED_PROXY: "*"
  # Docker Desktop has this name already. On Linux it must be given.
  extra_hosts:
    - host.docker.internal:host-gateway
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  web:
    <<: *adjudica
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *adjudica
    command: worker
    # It serves no page. The web's /health/ reports whether a worker is running.
    healthcheck:
      disable: true
    # Time for the calls in flight, which are paid for, to come back.
    stop_grace_period: 2m

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: adjudica
      POSTGRES_PASSWORD: *password
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, adjudica]
      interval: 5s
      retries: 20

  redis:
    image: redis:7.2
    restart: unless-stopped
    # It holds nothing that a sweep cannot put back.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
