#!/usr/bin/env bash
# kernel.sh ARCH [baseline|stress]: configure and build the guest's kernel, the same without
# Sysweir, or the same with the kernel's debugging aids.
# SYSWEIR_KCONFIG names one more fragment, which has the last word.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

arch=$1 variant=${2:-} suffix=${2:+-$2}
out=$build/obj/linux-$arch$suffix
fragments=("$top/kernel/configs/common.config" "$top/kernel/configs/$arch.config")
[ "$variant" != stress ] || fragments+=("$top/kernel/configs/stress.config")
[ "$variant-$arch" != stress-x86_64 ] || fragments+=("$top/kernel/configs/stress-x86_64.config")
fragments+=(${SYSWEIR_KCONFIG:+"$SYSWEIR_KCONFIG"})
mkdir -p "$out" "$build/lib/sysweir/$arch"

cat "$build/src/linux/kernel/configs/tiny.config" "${fragments[@]}" >"$out/wanted.config"
kernel_make "$arch" O="$out" KCONFIG_ALLCONFIG="$out/wanted.config" allnoconfig
if missing=$(grep -hE '^(# )?CONFIG_' "${fragments[@]}" | tac | awk -F'[= ]' '!seen[/^#/ ? $2 : $1]++ && !/^#/' |
	grep -vxFf "$out/.config"); then
	die "these options did not take: $missing"
fi
if [ "$variant" = baseline ]; then
	"$build/src/linux/scripts/config" --file "$out/.config" --disable SYSWEIR
	kernel_make "$arch" O="$out" olddefconfig
fi

case $arch in
x86_64) image=arch/x86/boot/bzImage ;;
aarch64) image=arch/arm64/boot/Image ;;
esac
kernel_make "$arch" O="$out" "$(basename "$image")"
install -m 644 "$out/$image" "$build/lib/sysweir/$arch/kernel$suffix"
