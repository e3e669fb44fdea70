#!/usr/bin/env bash
# cmake.sh [-DOPTION...] TARGET...: build some of the C++ parts. Options are remembered.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

out=$build/obj/host options=()
while [[ $1 == -D* ]]; do
	[ "$1" != -DSYSWEIR_SANITIZE=ON ] || out=$build/obj/sanitized
	options+=("$1")
	shift
done
cmake -S "$top" -B "$out" -G Ninja -DSYSWEIR_PREFIX="$build" -DLLVM_DIR="$llvm/lib/cmake/llvm" \
	-DCMAKE_C_COMPILER="$llvm/bin/clang" -DCMAKE_CXX_COMPILER="$llvm/bin/clang++" \
	-DCMAKE_CXX_COMPILER_LAUNCHER=ccache "${options[@]}"
cmake --build "$out" --parallel "$jobs" --target "$@"
