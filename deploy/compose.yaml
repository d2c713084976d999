# A head and two workers. Only the head sees the archive, and no port is published.
#   export RAY_AUTH_TOKEN=$(openssl rand -hex 32) ARCHIVE=/path/to/archive
#   docker compose -f deploy/compose.yaml up --build --detach
#   docker compose -f deploy/compose.yaml exec head onscreen name season-5/ --cluster auto
name: onscreen

x-node: &node
  image: onscreen:0.2.0
  init: true
  restart: unless-stopped
  shm_size: 128m
  environment:
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?make one with openssl rand -hex 32}

services:
  head:
    <<: *node
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command:
      - sh
      - -c
      - >-
        exec ray start --block --node-ip-address=$$(hostname -i) --object-store-memory=80000000
        --head --port=6379 --num-cpus=0 --include-dashboard=false --disable-usage-stats
    working_dir: /archive
    volumes:
      - ${ARCHIVE:?the folder of videos, which user 1000 must be able to write}:/archive
      - models:/home/onscreen/.cache
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/$$(hostname -i)/6379"]
      interval: 10s
      retries: 12

  worker:
    <<: *node
    pull_policy: never
    command:
      - sh
      - -c
      - >-
        exec ray start --block --node-ip-address=$$(hostname -i) --object-store-memory=80000000
        --address=head:6379
    depends_on:
      head:
        condition: service_healthy
    deploy:
      replicas: 2

volumes:
  models:
