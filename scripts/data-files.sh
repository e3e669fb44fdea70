#!/usr/bin/env bash
# What the commands read at run time: the sources that sysweir-image builds from, and files for
# CMake and Meson.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

lib=$build/lib/sysweir
rm -rf "$lib/sources"
mkdir -p "$lib/sources" "$lib/cross"
cd "$top"
rsync -a --relative --chmod=go=u,go-w recipes kernel cxx-runtime/libcxx.sh tools/image/guest tools/run/guest \
	scripts/{common.sh,kernel.sh,linux.sh} "$lib/sources/"

for name in x86_64 aarch64 aarch64-cfi; do
	# A level that is named must be delivered, so the default is left unnamed.
	level='' quoted=''
	[[ $name != *-* ]] || level=-fsysweir=${name#*-} quoted=", '$level'"
	for template in tools/cc/cross.*.in; do
		suffix=${template#*cross}
		sed "s/@ARCH@/${name%-*}/g; s/@LEVEL@/${level:+ $level}/; s/@QUOTED_LEVEL@/$quoted/" \
			"$template" >"$lib/cross/$name${suffix%.in}"
	done
done
