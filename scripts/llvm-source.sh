#!/usr/bin/env bash
# lld, compiler-rt's builtins and the C++ runtimes, patched, in build/src/llvm.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

tree=$build/src/llvm
members=(lld/Common lld/ELF lld/include cmake compiler-rt/cmake compiler-rt/lib/builtins
	libunwind/{include,src} runtimes llvm/cmake {libcxx,libcxxabi}/{CMakeLists.txt,cmake,include,lib,src}
	libcxx/{modules,utils,vendor})
files=$("$top/scripts/source.py" llvm --files)
rm -rf "$tree"
mkdir -p "$tree"
tar -xf "$files"/*.orig.tar.xz -C "$tree" --strip-components=1 --no-same-owner --wildcards \
	--no-wildcards-match-slash "${members[@]/#/*/}"
apply_patches "$tree" "$top/lld-patches/patches"
apply_patches "$tree" "$top/cxx-runtime/patches"
