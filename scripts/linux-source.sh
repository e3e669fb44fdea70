#!/usr/bin/env bash
# linux-source.sh [--identity]: print where the patched Linux tree is, after bringing it up to date;
# or print what changes when its source does.
# shellcheck source=scripts/linux.sh
. "$(dirname "$0")/linux.sh"

if [ "${1:-}" = --identity ]; then
	linux_identity
else
	use_linux
	echo "$linux"
fi
