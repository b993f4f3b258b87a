# The API, PostgreSQL, Ray and object storage. From the project's root:
#   docker/make-secrets
#   docker compose -f docker/compose.cluster.yaml up
# Only the API's port is published: whoever reaches Ray's ports with its token can run code.
name: likethese-cluster

x-ray-environment: &ray-environment
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run docker/make-secrets}

x-storage-key: &storage-key
  AWS_ACCESS_KEY_ID: likethese
  AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:?run docker/make-secrets}

# Ray may put a shard on any of its nodes, so they all run the same image.
x-ray-node: &ray-node
  build:
    context: ..
    dockerfile: docker/Dockerfile
    target: cluster
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  shm_size: 1gb
  environment: *ray-environment
  volumes:
    - models:/models

services:
  api:
    <<: *ray-node
    # A program that uses Ray must be on one of its nodes. This one offers Ray no cores.
    command:
      - sh
      - -c
      - >-
        likethese node ray-head:6379 --cores 0 --background -- --object-store-memory=500000000
        && exec likethese serve --require-key
    stop_grace_period: 1m
    ports:
      - "${PUBLISH:-127.0.0.1:8000}:8000"
    environment:
      <<: [*ray-environment, *storage-key]
      AWS_ENDPOINT_URL: http://storage:8333
      AWS_ALLOW_HTTP: "true"
      AWS_REGION: us-east-1
      LIKETHESE_DATABASE: postgresql://likethese:${POSTGRES_PASSWORD:?run docker/make-secrets}@postgres/likethese
      LIKETHESE_STORAGE: s3://likethese/pictures
      LIKETHESE_RAY: ray-head:6379
      LIKETHESE_SHARDS: ${SHARDS:-2}
      LIKETHESE_REPLICAS: ${REPLICAS:-1}
      LIKETHESE_FEATURES:
    volumes:
      - data:/data
      - models:/models
      - "${PICTURES:-no-pictures}:/pictures:ro"
    depends_on:
      postgres: { condition: service_healthy }
      bucket: { condition: service_completed_successfully }
      ray-head: { condition: service_healthy, restart: true }
      ray-worker: { condition: service_started }

  ray-head:
    <<: *ray-node
    command: likethese node ray-head:6379 --head --cores 0 -- --object-store-memory=500000000
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('ray-head', 6379))"]
      interval: 5s
      start_period: 1m

  ray-worker:
    <<: *ray-node
    command: likethese node ray-head:6379 -- --object-store-memory=500000000
    scale: ${WORKERS:-2}
    healthcheck:
      disable: true
    depends_on:
      ray-head: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: likethese
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/make-secrets}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=likethese]
      interval: 5s
      start_period: 1m

  storage:
    image: &seaweedfs chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Its master, volume and filer ports ask for no key, so they stay on the container's loopback.
    command: >-
      server -dir=/data -volume.max=0 -master.volumeSizeLimitMB=1024 -master.volumePreallocate=false
      -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *storage-key
    volumes:
      - storage:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 1m

  bucket:
    image: *seaweedfs
    network_mode: service:storage
    entrypoint: [sh, -c, "echo s3.bucket.create -name likethese | weed shell -master=127.0.0.1:9333"]
    depends_on:
      storage: { condition: service_healthy }

volumes:
  data:
  models:
  no-pictures:
  postgres:
  storage:
