#!/usr/bin/env bash
# lld, patched, and compiler-rt's builtins, in build/src/llvm.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

tree=$build/src/llvm
members=(lld/Common lld/ELF lld/include cmake compiler-rt/cmake compiler-rt/lib/builtins)
files=$("$top/scripts/source.py" llvm --files)
rm -rf "$tree"
mkdir -p "$tree"
tar -xf "$files"/*.orig.tar.xz -C "$tree" --strip-components=1 --no-same-owner --wildcards \
	--no-wildcards-match-slash "${members[@]/#/*/}"
apply_patches "$tree" "$top/lld-patches/patches"
