# shellcheck shell=bash
# Sourced by every build script: where things are, and how a script fails.
set -euo pipefail

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# An installed Sysweir runs some of these scripts too, and builds elsewhere.
build=${SYSWEIR_BUILD:-$top/build}
cache=${SYSWEIR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sysweir}
jobs=${JOBS:-$(nproc)}
llvm=/usr/lib/llvm-19
# For packages and patches, whose formats want one.
author=${SYSWEIR_AUTHOR:-Sysweir <sysweir@localhost>}
export top build cache jobs llvm author SYSWEIR_CACHE=$cache

# Paths are hashed relative to the checkout, so another clone hits the cache.
export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=${SYSWEIR_BUILD:-$top} CCACHE_NOHASHDIR=1
# The inner builds choose their own jobs and variables.
unset MAKEFLAGS MFLAGS MAKELEVEL ARCH CC CFLAGS CPPFLAGS LDFLAGS

die() {
	echo "error: $*" >&2
	exit 1
}

# apply_patches TREE DIRECTORY: all of them, in order, or fail.
apply_patches() {
	local file
	for file in "$2"/*.patch; do
		patch --directory="$1" -p1 --forward --batch --no-backup-if-mismatch <"$file" ||
			die "$file does not apply to $1"
	done
}

# kernel_make ARCH ARGS...: make in the kernel's tree, for one architecture.
kernel_make() {
	local arch=$1 flags
	shift
	case $arch in
	x86_64) flags=(ARCH=x86_64 CC="ccache gcc") ;;
	aarch64) flags=(ARCH=arm64 LLVM=-19 CC="ccache clang-19" HOSTCC=gcc HOSTLD=ld) ;;
	*) die "unknown architecture '$arch': use x86_64 or aarch64" ;;
	esac
	KBUILD_BUILD_TIMESTAMP=1970-01-01 KBUILD_BUILD_VERSION=1 KBUILD_BUILD_USER=sysweir KBUILD_BUILD_HOST=sysweir \
		make -C "$build/src/linux" -j"$jobs" "${flags[@]}" "$@"
}
