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
# A miss takes the headers from the compiler's own list, and spares a run of the preprocessor.
export CCACHE_DEPEND=1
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
		patch --directory="$1" -p1 --silent --forward --batch --no-backup-if-mismatch <"$file" ||
			die "$file does not apply to $1"
	done
}

# digest PATH...: of the names, contents and link targets of all that is there.
digest() {
	{
		find "$@" -type f -print0 | LC_ALL=C sort -z | xargs -0r sha256sum
		find "$@" -type l -printf '%p %l\n' | LC_ALL=C sort
	} | sha256sum | cut -c1-32
}
