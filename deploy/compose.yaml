# A trial site on one machine: Orthanc as the PACS, PostgreSQL, and Sidelight's three parts.
# docs/administrator.md gives the steps. Ports are published on loopback only.
name: sidelight

x-sidelight: &sidelight
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    postgres: { condition: service_healthy }
  volumes:
    - data:/var/lib/sidelight
    - cache:/var/cache/sidelight
    - ./tls:/tls:ro
  environment:
    SIDELIGHT_DATABASE_URL: postgresql://sidelight@postgres/sidelight
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    SIDELIGHT_DICOM__HOST: 0.0.0.0
    SIDELIGHT_DICOM__ALLOWED_CALLERS: PACS
    SIDELIGHT_DESTINATIONS: '[{"name": "pacs", "ae_title": "PACS", "host": "orthanc", "port": 4242}]'
    SIDELIGHT_WEB__HOST: 0.0.0.0
    SIDELIGHT_WEB__TLS_CERTIFICATE: /tls/web.pem
    SIDELIGHT_WEB__TLS_KEY: /tls/web.key

services:
  listener:
    <<: *sidelight
    command: serve --only listener

  worker:
    <<: *sidelight
    command: serve --only worker
    deploy: { replicas: 2 }

  web:
    <<: *sidelight
    command: serve --only web
    ports: ["127.0.0.1:8080:8080"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: sidelight
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username sidelight
      interval: 2s
      retries: 30

  orthanc:
    image: orthancteam/orthanc
    restart: unless-stopped
    ports: ["127.0.0.1:8042:8042", "127.0.0.1:4242:4242"]
    environment:
      ORTHANC__DICOM_AET: PACS
      ORTHANC__DICOM_MODALITIES: '{"sidelight": ["SIDELIGHT", "listener", 11112]}'
      ORTHANC__REGISTERED_USERS: '{"admin": "${ORTHANC_PASSWORD:?set ORTHANC_PASSWORD}"}'
    volumes: ["orthanc:/var/lib/orthanc/db"]

volumes:
  data:
  cache:
  postgres:
  orthanc:
