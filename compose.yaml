# `sayso serve` on PostgreSQL. docs/docker.md says what to put in .env and ./policy.
name: sayso

services:
  sayso:
    build: .
    command: ["--policy", "/etc/sayso/policy.toml", "--pid-file", "/tmp/sayso.pid"]
    environment:
      SAYSO_UPSTREAM: ${SAYSO_UPSTREAM:?set it in .env to the base URL that the agent used before}
      SAYSO_DB: postgresql://sayso@db/sayso
      # Outside the URL, it needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env to a long random text}
      SAYSO_PUBLIC_URL: ${SAYSO_PUBLIC_URL:-http://127.0.0.1:8700}
      SAYSO_WEBHOOK: ${SAYSO_WEBHOOK:-}
      SAYSO_WEBHOOK_SECRET: ${SAYSO_WEBHOOK_SECRET:-}
      SAYSO_NOTIFY: ${SAYSO_NOTIFY:-}
    # The server has no TLS, and only its console asks for a token.
    ports: ["127.0.0.1:8700:8700"]
    volumes:
      # A folder, since the mount of one file keeps the old text when an editor replaces the file.
      - type: bind
        source: ./policy
        target: /etc/sayso
        read_only: true
        bind: { create_host_path: false }
    read_only: true
    # For the server's metrics and its process id. The ids are those of the Dockerfile's user.
    tmpfs: ["/tmp:mode=700,uid=10001,gid=10001"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # It reaps what the server's child processes leave.
    init: true
    # Requests in flight get 30 s.
    stop_grace_period: 45s
    restart: unless-stopped
    depends_on:
      db: { condition: service_healthy }

  db:
    image: postgres:18
    environment:
      POSTGRES_USER: sayso
      POSTGRES_DB: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env to a long random text}
    # Since 18, the image keeps its data in a folder for each version under this one.
    volumes: ["audit-log:/var/lib/postgresql"]
    healthcheck:
      # Over TCP: at the first start, a server that is about to stop answers on the Unix socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "sayso"]
      interval: 5s
      timeout: 5s
      start_period: 60s
    restart: unless-stopped

volumes:
  audit-log:
