# SQL Server to Kafka: examples/sqlserver. Running it accepts the image's licence.
services:
  kafka:
    extends: {file: base.yaml, service: kafka}
  sqlserver:
    image: mcr.microsoft.com/mssql/server:2022-latest
    network_mode: service:kafka
    environment: {ACCEPT_EULA: "Y", MSSQL_SA_PASSWORD: Change-me-1}
    healthcheck:
      test: [CMD, /opt/mssql-tools18/bin/sqlcmd, -C, -S, localhost, -U, sa, -P, Change-me-1, -Q, SELECT 1]
      interval: 5s
      retries: 30
  seed:
    image: mcr.microsoft.com/mssql/server:2022-latest
    entrypoint: [/opt/mssql-tools18/bin/sqlcmd, -C, -S, localhost, -U, sa, -P, Change-me-1, -i, /example/library.sql]
    network_mode: service:kafka
    volumes: ["../../examples/sqlserver:/example:ro"]
    depends_on:
      sqlserver: {condition: service_healthy}
  millrace:
    extends: {file: base.yaml, service: millrace}
    command: [standalone, /etc/millrace/worker.properties, /examples/sqlserver/members-source.json]
    depends_on:
      seed: {condition: service_completed_successfully}
