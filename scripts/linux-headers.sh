#!/usr/bin/env bash
# linux-headers.sh ARCH: the patched kernel's headers for user space.
# shellcheck source=scripts/linux.sh
. "$(dirname "$0")/linux.sh"

use_linux
rm -rf "$build/obj/headers-$1"
kernel_make "$1" O="$linux_home/obj/headers-$1" INSTALL_HDR_PATH="$build/obj/headers-$1" headers_install
