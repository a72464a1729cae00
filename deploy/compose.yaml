# A cluster on one machine: docker compose -f deploy/compose.yaml up --build
# Whoever reaches Nimbus or the UI can run code on the cluster, so their ports are published only on loopback.
name: gale

x-gale: &gale
  image: gale
  pull_policy: never
  restart: unless-stopped
  environment:
    GALE_CONF_GALE_METRICS_PORTS: '{"nimbus": 9621, "supervisor": 9622}'

x-health: &health
  interval: 10s
  timeout: 10s
  start_period: 1m

services:
  zookeeper:
    image: zookeeper:3.9
    restart: unless-stopped
    volumes: [zookeeper-data:/data, zookeeper-log:/datalog]

  nimbus:
    <<: *gale
    build: {context: .., dockerfile: deploy/Dockerfile}
    hostname: nimbus
    command: [storm, nimbus]
    depends_on: [zookeeper]
    ports: ["127.0.0.1:6627:6627"]
    volumes: [nimbus-data:/data, nimbus-logs:/logs]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, --noproxy, "*", "http://localhost:9621/readyz"]

  supervisor:
    <<: *gale
    hostname: supervisor
    user: storm
    # The log viewer must have the supervisor's host name and files, so it runs in the same container.
    command: [sh, -c, "storm logviewer & exec storm supervisor"]
    depends_on: [nimbus]
    stop_grace_period: 30s
    mem_limit: 4g
    volumes: [supervisor-data:/data, supervisor-logs:/logs]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, --noproxy, "*", --fail-early, "http://localhost:9622/readyz", "http://localhost:8000/readyz"]

  ui:
    <<: *gale
    hostname: ui
    command: [storm, ui]
    depends_on: [nimbus]
    ports: ["127.0.0.1:8080:8080"]
    volumes: [ui-data:/data]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, --noproxy, "*", "http://localhost:8080/readyz"]

volumes:
  zookeeper-data:
  zookeeper-log:
  nimbus-data:
  nimbus-logs:
  supervisor-data:
  supervisor-logs:
  ui-data:
