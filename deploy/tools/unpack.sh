#!/usr/bin/env bash
# Usage: unpack.sh PACKAGE DIRECTORY PROGRAM...
# Puts programs of a Debian package in a directory, without installing the package.
set -euo pipefail
package=$1 directory=$2
shift 2

if ! command -v apt-get >/dev/null; then
	echo "Install $*, and run this again." >&2
	exit 1
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
download() { (cd "$scratch" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package"); }
download 2>/dev/null || { apt-get update -qq && download; }
dpkg --extract "$scratch"/*.deb "$scratch/files"
for program in "$@"; do
	install "$(find "$scratch/files" -path "*/bin/$program")" "$directory/"
done
