#!/usr/bin/env bash
# Usage: deploy/standins/build.sh go|nats|postgres|prometheus|jaeger TAG
# Builds, from the programs on this Debian machine, an image that docker-compose.yml can use in place of the
# official one. It has that image's interface and little else: it is for tests where no registry can be reached.
set -euo pipefail
cd "$(dirname "$0")/../.."
export CGO_ENABLED=0 PATH=$PWD/bin/tools:$PATH

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
mkdir -p "$root"/{bin,etc} && mkdir -m 1777 "$root/tmp" && chmod 755 "$root"
instructions=('ENV PATH=/bin')

# copy puts files at the same paths in the image.
copy() { cp -RL --parents "$@" "$root"; }

libraries_of() { { ldd "$@" 2>/dev/null || true; } | awk '/^\t/ {for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i}' | sort -u; }

# program puts a program on the image's PATH, with its libraries.
program() {
	install "$1" "$root/bin/"
	for library in $(libraries_of "$1"); do copy "$library"; done
}

shell() {
	[ -x bin/tools/busybox ] || { mkdir -p bin/tools && deploy/tools/unpack.sh busybox-static bin/tools busybox; }
	program bin/tools/busybox
	for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "$root/bin/$applet"; done
}

# The image has the modules, since a container may reach no proxy, and what this machine has compiled of them.
standin_go() {
	export GOWORK=off
	shell
	copy /etc/ssl/certs/ca-certificates.crt
	mkdir -p "$root"/{usr/local/go,go/cache}
	tar -C "$(go env GOROOT)" -ch --exclude=testdata --exclude='*_test.go' --exclude=src/cmd VERSION go.env bin/go pkg src |
		tar -C "$root/usr/local/go" -x

	{
		go mod download -json | awk -F '"' '$2 == "Zip" {print $4}'
		find "$(go env GOMODCACHE)/cache/download" -path '*/@v/*' \( -name '*.mod' -o -name '*.info' \)
	} | xargs cp --parents -t "$root"

	# An entry of the build cache is a file of output, and a small one that names it.
	outputs=$(go list -trimpath -deps -export -f '{{.Export}}' ./services/hookline | grep .)
	grep -rlFf <(sed 's|.*/||; s|-d$||' <<<"$outputs") --include='*-a' "$(go env GOCACHE)" | cat - <(echo "$outputs") |
		sed "s|^$(go env GOCACHE)/||" | (cd "$(go env GOCACHE)" && xargs cp --parents -t "$root/go/cache")

	instructions=("ENV PATH=/usr/local/go/bin:/bin GOPATH=/go GOCACHE=/go/cache GOPROXY=file://$(go env GOMODCACHE)/cache/download")
}

standin_nats() {
	shell
	go build -trimpath -o "$root/bin/nats-server" github.com/nats-io/nats-server/v2
}

standin_postgres() {
	shell
	local home
	home=$(printf '%s\n' /usr/lib/postgresql/* | sort -V | tail -1)
	copy "$home"/bin "$home"/lib/*.so "/usr/share/postgresql/${home##*/}" /usr/share/zoneinfo $(libraries_of "$home"/bin/*)
	install deploy/standins/postgres.sh "$root/bin/"
	echo postgres:x:70:70::/tmp:/bin/sh >"$root/etc/passwd"
	echo postgres:x:70: >"$root/etc/group"
	instructions=("ENV PATH=$home/bin:/bin PGDATA=/var/lib/postgresql/data" 'CMD ["postgres.sh"]')
}

standin_prometheus() {
	program "$(command -v prometheus)"
	instructions+=('CMD ["prometheus", "--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]')
}

standin_jaeger() {
	program bin/tools/jaeger
	instructions+=('CMD ["jaeger", "--collector.otlp.enabled"]')
}

"standin_$1"
# What is built on this image inherits the label, by which it can be removed.
instructions+=("LABEL standin=$2")
tar -C "$root" --owner=0 --group=0 -c . | docker import "${instructions[@]/#/--change=}" - "$2"
