#!/usr/bin/env bash
# note.sh STAMP COMMAND...: keep what the command prints in the stamp, whose date changes only with it.
# So a step can depend on something that is no file, such as a revision.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

text=$("${@:2}")
mkdir -p "$(dirname "$1")"
cmp -s - "$1" <<<"$text" || echo "$text" >"$1"
