#!/usr/bin/env bash
# libcxx.sh ARCH [cfi]: libc++ and libc++abi with facts, as headers and archives.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

arch=$1 level=${2:-flow} suffix=${2:+-$2}
prefix=$build/lib/sysweir/$arch/cxx$suffix
work=$build/obj/libcxx-$arch$suffix
flags="--target=$arch-unknown-linux-musl -fsysweir=$level -fhardened -O2 -g1 -ffile-prefix-map=$build/="

rm -rf "$prefix" "$work"
# Compiled once: the shared library is linked from the archive. With the demangler in std::terminate,
# every program would have its hundreds of methods, each of which leads to any other class's.
cmake -S "$build/src/llvm/runtimes" -B "$work" -G Ninja -Wno-dev \
	-DCMAKE_BUILD_TYPE=Release -DCMAKE_{C,CXX}_FLAGS_RELEASE=-DNDEBUG -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
	-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$arch" -DCMAKE_INSTALL_PREFIX="$prefix" \
	-DCMAKE_{C,ASM}_COMPILER="$build/bin/sysweir-cc" -DCMAKE_{C,ASM}_FLAGS="$flags" \
	-DCMAKE_CXX_COMPILER="$build/bin/sysweir-c++" -DCMAKE_CXX_FLAGS="$flags -nostdinc++ -nostdlib++" \
	-DCMAKE_AR="$llvm/bin/llvm-ar" -DCMAKE_RANLIB="$llvm/bin/llvm-ranlib" \
	-DLLVM_ENABLE_RUNTIMES='libcxxabi;libcxx' -DLLVM_INCLUDE_TESTS=OFF \
	-DLIBCXX{,ABI}_ENABLE_SHARED=OFF -DLIBCXX{,ABI}_USE_COMPILER_RT=ON -DLIBCXX{,ABI}_INCLUDE_TESTS=OFF \
	-DLIBCXX_INCLUDE_{BENCHMARKS,DOCS}=OFF -DLIBCXX_INSTALL_MODULES=OFF -DLIBCXX_HAS_MUSL_LIBC=ON \
	-DLIBCXX_ENABLE_STATIC_ABI_LIBRARY=ON -DLIBCXXABI_USE_LLVM_UNWINDER=OFF \
	-DLIBCXXABI_ENABLE_ASSERTIONS=OFF -DLIBCXXABI_NON_DEMANGLING_TERMINATE=ON
cmake --build "$work" --parallel "$jobs" --target install
