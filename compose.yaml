# coupond with a durable Redis and MySQL on one machine.
#
#   deploy/make-env.sh          # once: writes random secrets to .env
#   docker compose up --build
#
# To carry issuances through Kafka, uncomment the last lines of .env.
name: coupond

services:
  coupond:
    build: .
    restart: unless-stopped
    # Put a TLS proxy in front before publishing this beyond loopback.
    ports: ["127.0.0.1:8080:8080"]
    environment:
      COUPOND_ADMIN_KEY: ${COUPOND_ADMIN_KEY:?run deploy/make-env.sh}
      COUPOND_API_KEY: ${COUPOND_API_KEY:?run deploy/make-env.sh}
      COUPOND_REDIS: redis://:${REDIS_PASSWORD:?run deploy/make-env.sh}@redis:6379
      COUPOND_MYSQL: coupond:${MYSQL_PASSWORD:?run deploy/make-env.sh}@tcp(mysql:3306)/coupond
      # These two are passed on only if they are set.
      COUPOND_QUEUE:
      COUPOND_KAFKA_BROKERS:
    read_only: true
    cap_drop: [ALL]
    # Docker's 10 s could cut the drain of a full queue short.
    stop_grace_period: 1m
    depends_on:
      redis: {condition: service_healthy}
      mysql: {condition: service_healthy}
      kafka: {condition: service_healthy, required: false}

  redis:
    image: redis:8
    restart: unless-stopped
    # A win is on disk before it is answered, and no key is ever evicted.
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?run deploy/make-env.sh}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/make-env.sh}
    volumes: [redis:/data]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      retries: 60

  mysql:
    image: mysql:8.4
    restart: unless-stopped
    command:
      - --innodb-flush-log-at-trx-commit=1
      - --sync-binlog=1
      - --innodb-buffer-pool-size=512M
      - --innodb-redo-log-capacity=512M
    environment:
      MYSQL_DATABASE: coupond
      MYSQL_USER: coupond
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?run deploy/make-env.sh}
      MYSQL_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:?run deploy/make-env.sh}
    volumes: [mysql:/var/lib/mysql]
    stop_grace_period: 1m
    healthcheck:
      # Over TCP, since the image's set-up server answers on the socket.
      test: mysqladmin ping --host=127.0.0.1 --silent
      interval: 2s
      retries: 90

  kafka:
    image: apache/kafka:4.1.0
    profiles: [kafka]
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A lone broker has no replica to rely on, so it syncs every write.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server kafka:9092
      interval: 15s
      timeout: 15s
      retries: 12

volumes:
  redis:
  mysql:
  kafka:
