#!/usr/bin/env bash
# sysweir-cc behind ccache, which is told what else decides an object's contents.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

lib=${SYSWEIR_LIB:-$build/lib/sysweir}
export CCACHE_EXTRAFILES=$lib/sysweir-plugin.so:$lib/python/sysweir_cc.py
clang_version=$(stat -Lc %s.%Y "$llvm/bin/clang")
export CCACHE_COMPILERTYPE=clang CCACHE_COMPILERCHECK=string:$clang_version
exec ccache "${lib%/lib/sysweir}/bin/sysweir-cc" "$@"
