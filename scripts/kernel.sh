#!/usr/bin/env bash
# kernel.sh ARCH OUTPUT [baseline|stress|FRAGMENT]: build the kernel, the same without Sysweir, the
# same with its debugging aids, or the same with one more fragment, which has the last word.
# Its configuration and its source's revision go into OUTPUT.config and OUTPUT.json.
# shellcheck source=scripts/linux.sh
. "$(dirname "$0")/linux.sh"

arch=$1 output=$2 variant=${3:-}
configs=$top/kernel/configs
case $arch in
x86_64) image=arch/x86/boot/bzImage ;;
aarch64) image=arch/arm64/boot/Image ;;
esac
use_linux

fragments=("$linux/kernel/configs/hardening.config" "$linux/${image%/boot/*}/configs/hardening.config")
fragments+=("$configs/common.config" "$configs/$arch.config")
if [ "$arch" = x86_64 ] && grep -q X86_X32_DISABLED "$linux/arch/x86/Kconfig"; then
	fragments+=("$configs/x32.config")
fi
case $variant in
'' | baseline) ;;
stress)
	fragments+=("$configs/stress.config")
	[ "$arch" != x86_64 ] || fragments+=("$configs/stress-x86_64.config")
	;;
*) fragments+=("$variant") variant=custom ;;
esac
out=$linux_home/obj/$arch${variant:+-$variant}
mkdir -p "$out" "$(dirname "$output")"

# The last word on each option, in the order in which they were said: that decides a choice.
grep -hE '^(# )?CONFIG_' "${fragments[@]}" | sed -E 's/^(CONFIG_\w+)=n$/# \1 is not set/' |
	tac | awk -F'[= ]' '!seen[/^#/ ? $2 : $1]++' | tac >"$out/wanted.config"
kernel_make "$arch" O="$out" KCONFIG_ALLCONFIG="$out/wanted.config" alldefconfig
if missing=$(grep -v '^#' "$out/wanted.config" | grep -vxFf "$out/.config"); then
	die "these options did not take; set what they need, or say that they are not set: $missing"
fi
if [ "$variant" = baseline ]; then
	"$linux/scripts/config" --file "$out/.config" --disable SYSWEIR
	kernel_make "$arch" O="$out" olddefconfig
fi

kernel_make "$arch" O="$out" "$(basename "$image")"
install -m 644 "$out/$image" "$output"
install -m 644 "$out/.config" "$output.config"
linux_provenance >"$output.json"
