#!/usr/bin/env bash
# guest-init.sh ARCH: the first process of sysweir-run's guest.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

"$build/bin/sysweir-cc" --target="$1-linux-musl" -fsysweir=none -O2 -s -Wall -Wextra \
	"$top"/tools/run/guest/*.c -o "$build/lib/sysweir/$1/init"
