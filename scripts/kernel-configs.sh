#!/usr/bin/env bash
# kernel-configs.sh ARCH: compile the files that we touch with some options changed, and run sparse on our own.
# shellcheck source=scripts/linux.sh
. "$(dirname "$0")/linux.sh"

use_linux
arch=$1
out=$linux_home/obj/configs-$arch
changes=(SYSWEIR=n IMA=n AUDIT=n SECCOMP=n)
case $arch in
x86_64) foreign=arch/arm64 ;;
aarch64) foreign=arch/x86 changes+=(COMPAT=y) ;;
esac

# The objects of the patched files, without those that this configuration leaves out.
touched_objects() {
	local left_out="^$foreign/"
	grep -qx CONFIG_IMA=y "$out/.config" || left_out+='|/ima/'
	grep -qx CONFIG_SECCOMP=y "$out/.config" || left_out+='|/seccomp\.'
	sed -n 's|^+++ b/\(.*\)\.c$|\1.o|p' "$top"/kernel/patches/*.patch | sort -u | grep -vE "$left_out"
	# It includes the patched header of the generic entry code.
	[ "$arch" != x86_64 ] || echo arch/x86/entry/common.o
	! grep -qx CONFIG_SYSWEIR=y "$out/.config" || echo security/sysweir/
}

configure() {
	mkdir -p "$out"
	cp "$build/lib/sysweir/$arch/kernel.config" "$out/.config"
	[ $# = 0 ] || "$linux/scripts/config" --file "$out/.config" --set-val "${1%=*}" "${1#*=}"
	kernel_make "$arch" O="$out" -s olddefconfig
	[ $# = 0 ] || [ "$(grep -cx "CONFIG_${1%=*}=y" "$out/.config")" = "$(grep -c '=y' <<<"$1")" ] ||
		die "CONFIG_$1 did not take"
}

for change in "${changes[@]}"; do
	configure "$change"
	mapfile -t objects < <(touched_objects)
	kernel_make "$arch" O="$out" -s KCFLAGS=-Werror "${objects[@]}"
	echo "$arch compiles with CONFIG_$change"
done

configure
report=$(kernel_make "$arch" O="$out" C=2 security/sysweir/ 2>&1) || die "$report"
grep -q 'CHECK.*security/sysweir/' <<<"$report" || die "sparse checked nothing: $report"
if grep -E 'sysweir[^ ]*:[0-9]+:[0-9]+: (warning|error)' <<<"$report"; then
	die "sparse has findings on $arch"
fi
echo "$arch passes sparse"
