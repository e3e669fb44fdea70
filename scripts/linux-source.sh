#!/usr/bin/env bash
# linux-source.sh TARBALL|TREE: a patched copy of Linux 6.12 in build/src/linux.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

tree=$build/src/linux
rm -rf "$tree"
mkdir -p "$tree"
if [ -d "$1" ]; then
	rsync -a --exclude=.git "$1/" "$tree/"
else
	tar -xf "$1" -C "$tree" --strip-components=1
fi
version=$(make -s -C "$tree" kernelversion)
[[ $version == 6.12.* ]] || die "$1 is Linux $version, and the patches are for 6.12"
apply_patches "$tree" "$top/kernel/patches"
