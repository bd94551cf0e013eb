# MongoDB to Kafka, as JSON and as Avro: examples/mongodb.
services:
  kafka:
    extends: {file: base.yaml, service: kafka}
  registry:
    image: confluentinc/cp-schema-registry:8.0.0
    network_mode: service:kafka
    environment:
      SCHEMA_REGISTRY_HOST_NAME: localhost
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: localhost:9092
    depends_on:
      kafka: {condition: service_healthy}
  mongodb:
    image: mongo:8.0
    command: [--replSet, rs0]
    network_mode: service:kafka
    volumes: ["../../examples/mongodb:/example:ro"]
    healthcheck:
      test:
        - CMD
        - mongosh
        - --quiet
        - --eval
        - "try { rs.status() } catch { rs.initiate({_id: 'rs0', members: [{_id: 0, host: '127.0.0.1:27017'}]}) }; quit(db.hello().isWritablePrimary ? 0 : 1)"
      interval: 5s
      retries: 30
  seed:
    image: mongo:8.0
    command: [mongosh, "mongodb://127.0.0.1:27017/mill?replicaSet=rs0", /example/seed.js]
    network_mode: service:kafka
    volumes: ["../../examples/mongodb:/example:ro"]
    depends_on:
      mongodb: {condition: service_healthy}
  millrace:
    extends: {file: base.yaml, service: millrace}
    command: [standalone, /etc/millrace/worker.properties, /examples/mongodb/debezium.json, /examples/mongodb/avro.json]
    depends_on:
      mongodb: {condition: service_healthy}
