name: bitnear

services:
  bitnear:
    build: ..
    image: bitnear
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      # Left empty, a key is made: docker compose exec bitnear cat /data/.api-key
      BITNEAR_API_KEY: ${BITNEAR_API_KEY:-}
      BITNEAR_READ_KEY: ${BITNEAR_READ_KEY:-}
    volumes:
      - data:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    restart: unless-stopped
    stop_grace_period: 40s # BITNEAR_SHUTDOWN_SECONDS, and time to close the store

volumes:
  data:
