# One container. From the project's root:
#   PICTURES=~/Pictures docker compose -f docker/compose.yaml up
name: likethese

services:
  likethese:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    init: true
    restart: unless-stopped
    stop_grace_period: 1m
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports:
      - "${PUBLISH:-127.0.0.1:8000}:8000"
    environment:
      LIKETHESE_FOLDERS: /pictures
      LIKETHESE_FEATURES:
    volumes:
      - data:/data
      - models:/models
      - "${PICTURES:-no-pictures}:/pictures:ro"

volumes:
  data:
  models:
  no-pictures:
