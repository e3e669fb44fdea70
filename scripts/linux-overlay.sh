#!/usr/bin/env bash
# Lay our kernel files over the Linux tree. Unchanged files keep their dates.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

rsync -r --checksum "$top/kernel/src/" "$build/src/linux/"
