#!/usr/bin/env bash
# cmake.sh [-DOPTION...] TARGET...: build some of the C++ parts. Options are remembered.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

options=()
while [[ $1 == -D* ]]; do
	options+=("$1")
	shift
done
cmake -S "$top" -B "$build/obj/host" -G Ninja -DSYSWEIR_PREFIX="$build" -DLLVM_DIR="$llvm/lib/cmake/llvm" \
	-DCMAKE_C_COMPILER="$llvm/bin/clang" -DCMAKE_CXX_COMPILER="$llvm/bin/clang++" \
	-DCMAKE_CXX_COMPILER_LAUNCHER=ccache "${options[@]}"
cmake --build "$build/obj/host" --parallel "$jobs" --target "$@"
