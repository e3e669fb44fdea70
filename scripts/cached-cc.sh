#!/usr/bin/env bash
# sysweir-cc behind ccache, which is told what else decides an object's contents.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

export CCACHE_EXTRAFILES=$build/lib/sysweir/sysweir-plugin.so:$top/tools/cc/sysweir_cc.py
clang_version=$(stat -Lc %s.%Y "$llvm/bin/clang")
export CCACHE_COMPILERTYPE=clang CCACHE_COMPILERCHECK=string:$clang_version
exec ccache "$build/bin/sysweir-cc" "$@"
