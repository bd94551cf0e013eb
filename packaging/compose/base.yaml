# What the pipelines share. All services use Kafka's network, so they find each other on localhost, as in examples/.
services:
  kafka:
    image: apache/kafka:4.1.0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:9092", --list]
      interval: 5s
      timeout: 20s
      retries: 30
  millrace:
    build: ../..
    network_mode: service:kafka
    volumes:
      - ./:/etc/millrace:ro
      - ../../examples:/examples:ro
