#!/usr/bin/env bash
# kselftests.sh ARCH: build the kernel's Sysweir selftests, with their own Makefile.
# shellcheck source=scripts/linux.sh
. "$(dirname "$0")/linux.sh"

use_linux
out=$build/kselftests/$1
rm -rf "$out"
mkdir -p "$out"
# They install policies by hand, so they must not come with one.
make -C "$linux/tools/testing/selftests/sysweir" -j"$jobs" OUTPUT="$out" KHDR_INCLUDES= \
	CC="$build/bin/sysweir-cc --target=$1-linux-musl -fsysweir=none"
