# Apache Kafka, a feeder that replays the demo's synthetic posts, and fitstream.
#
#   docker compose up --build
#   docker compose exec fitstream fitstream show out
#
# The explorer is at http://127.0.0.1:9464/ if FITSTREAM_EXPLORER__TOKEN is set, to 16 characters or more.
name: fitstream

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - log:/var/lib/kafka/data
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 5s
      timeout: 15s
      retries: 20

  topics:
    image: apache/kafka:4.1.0
    entrypoint: /opt/kafka/bin/kafka-topics.sh
    command: --bootstrap-server kafka:19092 --create --if-not-exists --topic posts --partitions 3
    depends_on:
      kafka:
        condition: service_healthy

  feeder:
    build: .
    entrypoint: sh
    command:
      - -c
      - fitstream demo --print | fitstream produce - --kind posts --brokers kafka:19092 --topic posts --speed 30
    depends_on:
      topics:
        condition: service_completed_successfully

  fitstream:
    build: .
    command: run
    restart: on-failure
    environment:
      FITSTREAM_KIND: posts
      FITSTREAM_SOURCE__BROKERS: kafka:19092
      FITSTREAM_SOURCE__TOPIC: posts
      FITSTREAM_WINDOW__SIZE: 30m
      FITSTREAM_WINDOW__SLIDE: 5m
      FITSTREAM_OUTPUT__TOPIC: clusters
      FITSTREAM_METRICS__LISTEN: 0.0.0.0:9464
      FITSTREAM_EXPLORER__TOKEN:
    ports:
      - 127.0.0.1:9464:9464
    volumes:
      - results:/data
    depends_on:
      topics:
        condition: service_completed_successfully

volumes:
  log:
  results:
