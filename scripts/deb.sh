#!/usr/bin/env bash
# deb.sh PART DIRECTORY: a Debian package, from packaging/PART.control.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

version=$(cat "$top/VERSION") arch=$(dpkg --print-architecture)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022

mkdir -p "$stage/DEBIAN" "$2"
chmod 755 "$stage"
"$top/scripts/install.sh" "$stage/usr" "$1"
gzip -9n "$stage"/usr/share/man/man1/*
{
	sed "s/@VERSION@/$version/g" "$top/packaging/$1.control"
	printf 'Version: %s\nArchitecture: %s\nMaintainer: %s\nInstalled-Size: %s\n' \
		"$version" "$arch" "$author" "$(du -sk "$stage" | cut -f1)"
} >"$stage/DEBIAN/control"
dpkg-deb --root-owner-group -Zzstd -z3 --build "$stage" "$2/$1_${version}_$arch.deb"
