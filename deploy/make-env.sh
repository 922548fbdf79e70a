#!/bin/sh
# Writes the .env that compose.yaml reads, with random secrets. They are
# hexadecimal so that they can stand in a URL.
set -eu
cd "$(dirname "$0")/.."

if [ -e .env ]; then
	echo ".env exists already, and MySQL keeps the passwords of its first start" >&2
	exit 1
fi

umask 077
{
	for name in COUPOND_ADMIN_KEY COUPOND_API_KEY REDIS_PASSWORD MYSQL_PASSWORD MYSQL_ROOT_PASSWORD; do
		echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
	done
	echo
	echo "# COMPOSE_PROFILES=kafka"
	echo "# COUPOND_QUEUE=kafka"
	echo "# COUPOND_KAFKA_BROKERS=kafka:9092"
} >.env
echo "Wrote .env"
