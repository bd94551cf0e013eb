# Replicate's messages into Oracle, as examples/qlik does into SQLite. Running it accepts the image's licence.
# The sample messages stand in for Qlik Replicate, which has no public image.
services:
  kafka:
    extends: {file: base.yaml, service: kafka}
  oracle:
    image: gvenzl/oracle-free:23-slim-faststart
    network_mode: service:kafka
    environment: {ORACLE_RANDOM_PASSWORD: "yes", APP_USER: factory, APP_USER_PASSWORD: change_me_1}
    healthcheck:
      test: [CMD, healthcheck.sh]
      interval: 10s
      retries: 30
  seed:
    image: apache/kafka:4.1.0
    entrypoint: [sh, -c, "/opt/kafka/bin/kafka-console-producer.sh --bootstrap-server localhost:9092 --topic factory.parts </example/messages.jsonl"]
    network_mode: service:kafka
    volumes: ["../../examples/qlik:/example:ro"]
    depends_on:
      kafka: {condition: service_healthy}
  millrace:
    extends: {file: base.yaml, service: millrace}
    command: [standalone, /etc/millrace/worker.properties, /etc/millrace/oracle-sink.properties]
    depends_on:
      oracle: {condition: service_healthy}
