#!/usr/bin/env bash
# shared-runtime.sh ARCH c|c++: a language's shared libraries, from its archives.
# They are not in the sysroot, which a new linker then need not build again.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

arch=$1
archives=$build/lib/sysweir/$arch/sysroot/usr/lib
mkdir -p "$build/lib/sysweir/$arch/shared"
cd "$build/lib/sysweir/$arch/shared"

# link SONAME ARCHIVE OPTION...
link() {
	"$build/bin/sysweir-cc" --target="$arch-linux-musl" -fsysweir=flow -fhardened -shared -o "$1" \
		-Wl,-soname,"$1",--gc-sections,--no-undefined,--whole-archive "$2" -Wl,--no-whole-archive "${@:3}"
	[[ $1 = *.so ]] || ln -sf "$1" "${1%.*}"
}

if [ "$2" = c ]; then
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	# The loader protects RELRO itself.
	cp "$archives/libc.a" "$scratch/"
	"$llvm/bin/llvm-ar" d "$scratch/libc.a" relro.lo
	link libc.so "$archives/libldso.a" -nostdlib -Wl,-e,_dlstart,--dynamic-list="$archives/libldso.list" \
		-Wl,--whole-archive "$scratch/libc.a" -Wl,--no-whole-archive,--exclude-libs=libclang_rt.builtins.a \
		"$archives"/../../clang/lib/*/libclang_rt.builtins.a
	link libunwind.so.1 "$archives/libunwind.a" --unwindlib=none
else
	link libc++.so.1 ../cxx/lib/libc++.a -lunwind
	# Its code is part of libc++, so a program maps one library fewer.
	ln -sf libc++.so.1 libc++abi.so
fi
