#!/usr/bin/env bash
# guest-tools.sh ARCH: the shell and tools of a guest that cannot run the host's.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

tools=$build/lib/sysweir/$1/tools
prefix=$build/apps/$1-none/prefix
rm -rf "$tools"
mkdir -p "$tools"
cp "$prefix/bin/busybox" "$tools/"
for applet in "$prefix"/libexec/busybox/*; do
	ln -s busybox "$tools/${applet##*/}"
done
