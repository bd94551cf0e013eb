# Couchbase to Kafka: examples/couchbase.
services:
  kafka:
    extends: {file: base.yaml, service: kafka}
  couchbase:
    extends: {file: couchbase-server.yaml, service: couchbase}
  millrace:
    extends: {file: base.yaml, service: millrace}
    command: [standalone, /examples/couchbase/worker.properties, /examples/couchbase/loans-source.properties]
    environment:
      COUCHBASE_NODES: localhost
      COUCHBASE_BUCKET: loans
      COUCHBASE_SCOPE: library
      COUCHBASE_USER: Administrator
      COUCHBASE_PASSWORD: Change-me-1
    depends_on:
      couchbase: {condition: service_healthy}
