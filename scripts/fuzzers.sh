#!/usr/bin/env bash
# Build the fuzzers of the kernel's parsers, and of sysembed's.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

make -C "$top/kernel/src/tools/testing/sysweir" -j"$jobs" CC="$llvm/bin/clang" O="$build/obj/fuzz"
"$top/scripts/cmake.sh" -DSYSWEIR_SANITIZE=ON facts lifter policy
