#!/usr/bin/env bash
# lld, patched, and compiler-rt's builtins, in build/src/llvm.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

"$top/scripts/unpack.sh" llvm "$build/src/llvm" lld/Common lld/ELF lld/include \
	cmake compiler-rt/cmake compiler-rt/lib/builtins
apply_patches "$build/src/llvm" "$top/lld-patches/patches"
