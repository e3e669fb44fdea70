#!/usr/bin/env bash
# sysroot.sh ARCH [cfi]: the kernel's headers, musl, compiler-rt and libunwind, all with facts.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

arch=$1 level=${2:-flow} suffix=${2:+-$2}
triple=$arch-unknown-linux-musl
sysroot=$build/lib/sysweir/$arch/sysroot$suffix
work=$build/obj/sysroot-$arch$suffix
cc=$build/bin/sysweir-cc
# The same bytes wherever the checkout is.
cflags="-fsysweir=$level -ffile-prefix-map=$build/="
# Under cfi upstream's assembly, unchanged, goes through our macros.
macros=$sysroot/usr/include/sysweir-cfi.inc
make_options=()
if [ "$level" = cfi ]; then
	cflags+=" -include $macros"
	# shellcheck disable=SC2016
	make_options+=('AS_CMD=$(CC) $(CFLAGS_ALL) -x assembler-with-cpp -c -o $@ $<')
fi

rm -rf "$sysroot" "$work"
mkdir -p "$sysroot/clang/lib/$triple"
ln -s "$("$llvm/bin/clang" -print-resource-dir)/include" "$sysroot/clang/include"
cp -r "$build/obj/headers-$arch" "$sysroot/usr"
cp "$top/llvm-passes/sysweir-cfi.inc" "$macros"

# For an image's report: one line for each source.
{ "$top/scripts/source.py" musl --unpack "$work/musl" && "$top/scripts/source.py" llvm; } >"$sysroot/sources.jsonl"
apply_patches "$work/musl" "$top/musl-instrumented/patches"
cp -r "$top/musl-instrumented/src" "$work/musl/"
cd "$work/musl"
# With unwind tables, so that an exception can pass through qsort.
./configure --target="$triple" --prefix=/usr --disable-shared --disable-wrapper --enable-debug \
	CC="$cc --target=$triple" CFLAGS="-O2 -g1 -fPIE -funwind-tables -fhardened $cflags" \
	AR="$llvm/bin/llvm-ar" RANLIB="$llvm/bin/llvm-ranlib"
make -j"$jobs" install DESTDIR="$sysroot" "${make_options[@]}"
# scripts/shared-runtime.sh links these with the rest into libc.so.
if [ "$level" != cfi ]; then
	make -j"$jobs" obj/ldso/{dlstart,dynlink}.lo
	"$llvm/bin/llvm-ar" rc "$sysroot/usr/lib/libldso.a" obj/ldso/*.lo
	cp dynamic.list "$sysroot/usr/lib/libldso.list"
fi

cmake -S "$build/src/llvm/compiler-rt/lib/builtins" -B "$work/builtins" -G Ninja -Wno-dev \
	-DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$arch" \
	-DCMAKE_C_COMPILER="$cc" -DCMAKE_C_COMPILER_TARGET="$triple" -DCMAKE_C_FLAGS="$cflags" \
	-DCMAKE_ASM_COMPILER="$cc" -DCMAKE_ASM_FLAGS="--target=$triple $cflags" \
	-DCMAKE_AR="$llvm/bin/llvm-ar" -DCMAKE_RANLIB="$llvm/bin/llvm-ranlib" \
	-DLLVM_RUNTIMES_BUILD=ON -DLLVM_ENABLE_PER_TARGET_RUNTIME_DIR=ON \
	-DCOMPILER_RT_DEFAULT_TARGET_ONLY=ON -DCOMPILER_RT_BUILD_CRT=ON \
	-DCOMPILER_RT_CRT_USE_EH_FRAME_REGISTRY=OFF -DCOMPILER_RT_EXCLUDE_ATOMIC_BUILTIN=OFF \
	-DCMAKE_INSTALL_PREFIX="$sysroot/clang"
cmake --build "$work/builtins" --parallel "$jobs" --target install
# The builtins have what -latomic asks for.
"$llvm/bin/llvm-ar" rc "$sysroot/usr/lib/libatomic.a"

# C needs it too, for clean-ups. Its code for shadow stacks is left out, as the kernel has none.
unwind=$build/src/llvm/libunwind
mkdir "$work/libunwind"
cd "$work/libunwind"
read -ra flags <<<"$cflags"
"$cc" --target="$triple" "${flags[@]}" -O2 -g1 -fPIC -fhardened -funwind-tables -fno-rtti -nostdinc++ \
	-U__CET__ -U__ARM_FEATURE_GCS_DEFAULT -DNDEBUG -D_LIBUNWIND_IS_NATIVE_ONLY -I"$unwind/include" \
	-fno-exceptions -c "$unwind"/src/{libunwind.cpp,UnwindLevel1{,-gcc-ext}.c,UnwindRegisters{Save,Restore}.S}
"$llvm/bin/llvm-ar" rc "$sysroot/usr/lib/libunwind.a" ./*.o
cp "$unwind"/include/{libunwind,__libunwind_config}.h "$sysroot/usr/include/"
