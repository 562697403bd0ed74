#!/usr/bin/env bash
# Usage: deploy/dist.sh DIRECTORY VERSION OS/ARCH...
# Builds an archive for each platform, with the binary, the docs and what a deployment needs.
set -euo pipefail
mkdir -p "$1"
directory=$(cd "$1" && pwd) version=$2
shift 2
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
shopt -s nullglob
archives=()
for platform in "$@"; do
	name=hookline_${version}_${platform/\//_}
	mkdir -p "$scratch/$name/deploy"
	CGO_ENABLED=0 GOWORK=off GOOS=${platform%/*} GOARCH=${platform#*/} \
		go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$scratch/$name/" ./services/hookline
	cp -R ./*.md LICENSE* docs "$scratch/$name/"
	cp -R deploy/{grafana,helm,nats,prometheus} "$scratch/$name/deploy/"
	tar -C "$scratch" --owner=0 --group=0 -czf "$directory/$name.tar.gz" "$name"
	archives+=("$name.tar.gz")
done
cd "$directory"
shasum -a 256 "${archives[@]}" | tee SHA256SUMS
