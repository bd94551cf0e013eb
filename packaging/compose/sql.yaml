# Couchbase to Kafka, and on through a query: examples/sql.
services:
  kafka:
    extends: {file: base.yaml, service: kafka}
  couchbase:
    extends: {file: couchbase-server.yaml, service: couchbase}
  millrace:
    extends: {file: base.yaml, service: millrace}
    command: [standalone, /examples/sql/worker.properties, /examples/sql/loans-source.properties, /examples/sql/overdue.sql]
    environment:
      COUCHBASE_NODES: localhost
      COUCHBASE_BUCKET: loans
      COUCHBASE_USER: Administrator
      COUCHBASE_PASSWORD: Change-me-1
    depends_on:
      couchbase: {condition: service_healthy}
