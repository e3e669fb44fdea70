#!/usr/bin/env bash
# seccomp-tests.sh ARCH: build upstream's seccomp selftest, which wants glibc and libcap.
# shellcheck source=scripts/linux.sh
. "$(dirname "$0")/linux.sh"

use_linux
out=$build/seccomp-tests/$1
gcc=$1-linux-gnu-gcc
"$top/scripts/source.py" libcap --unpack "$out/libcap"
make -C "$out/libcap/libcap" -j"$jobs" CC="$gcc" AR="$gcc-ar" RANLIB="$gcc-ranlib" BUILD_CC=gcc libcap.a

# The kernel's headers from the sysroot, without musl's.
mkdir -p "$out/include"
ln -sf "$build/lib/sysweir/$1/sysroot/usr/include/"{asm,asm-generic,linux} "$out/include"
make -C "$linux/tools/testing/selftests/seccomp" OUTPUT="$out" CC="$gcc" \
	KHDR_INCLUDES="-isystem $out/include -I$out/libcap/libcap/include" \
	LDLIBS="-static $out/libcap/libcap/libcap.a" "$out/seccomp_bpf"
