#!/bin/sh
# As much of the official image's entry point as docker-compose.yml relies on.
set -eu
mkdir -p /var/run/postgresql
chown postgres /var/run/postgresql "$PGDATA"
chmod 700 "$PGDATA"
as_postgres="start-stop-daemon --start --chuid postgres --pidfile /none --exec"

if [ ! -s "$PGDATA/PG_VERSION" ]; then
	cp "$POSTGRES_PASSWORD_FILE" /tmp/password
	chown postgres /tmp/password
	$as_postgres initdb -- --username="$POSTGRES_USER" --pwfile=/tmp/password --encoding=UTF8
	rm /tmp/password
	echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
	echo "CREATE DATABASE $POSTGRES_USER" | $as_postgres postgres -- --single postgres
fi
exec $as_postgres postgres -- -c 'listen_addresses=*'
