#!/bin/sh
# Makes the keys and passwords that are missing from the secrets volume, each readable only by those who need it.
set -eu
umask 077
cd /secrets

# The users that docker-compose.yml gives the containers.
registry=65532 fanout=65533 dispatcher=65531 nats=65530 grafana=472

# NATS reads a password that starts with a digit as a number.
password() { echo "p$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; }
# A failure inside an argument would not stop the script, and would leave a password of one letter.
password | grep -Eq '^p[0-9a-f]{48}$'

# keep FILE USER:GROUP TEXT writes the file, whole or not at all, unless it exists.
keep() {
	if [ ! -s "$1" ]; then
		echo "$3" >.new
		sync
		mv .new "$1"
		echo "Made $1"
	fi
	chown "$2" "$1"
	chmod 440 "$1"
}

keep admin-key $registry:$registry "$(password)"
keep encryption-keys $registry:$dispatcher "$(head -c 32 /dev/urandom | base64)"
keep grafana-password $grafana:$grafana "$(password)"

# The image of PostgreSQL reads its password as root.
keep postgres-password 0:0 "$(password)"
keep database-url $registry:$registry "postgres://hookline:$(cat postgres-password)@postgres/hookline?sslmode=disable"

keep nats-passwords $nats:$nats "$(
	for user in REGISTRY FANOUT DISPATCHER PRODUCER OPERATOR SYSTEM; do echo "export NATS_${user}_PASSWORD=$(password)"; done
)"
. ./nats-passwords
keep registry-nats-url $registry:$registry "nats://registry:$NATS_REGISTRY_PASSWORD@nats"
keep fanout-nats-url $fanout:$fanout "nats://fanout:$NATS_FANOUT_PASSWORD@nats"
keep dispatcher-nats-url $dispatcher:$dispatcher "nats://dispatcher:$NATS_DISPATCHER_PASSWORD@nats"

# A new volume belongs to root.
chown $nats:$nats /nats
sync
