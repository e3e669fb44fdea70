#!/usr/bin/env bash
# step.sh STAMP COMMAND...: run one build step, with one line of progress and a log.
# The stamp exists only once the step has succeeded, so an interrupted build resumes.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

stamp=$1
shift
name=$(basename "$stamp")
log=$build/logs/$name.log
mkdir -p "$build/logs" "$(dirname "$stamp")"
rm -f "$stamp"
# Dated from the start, so that a source edited meanwhile is built again.
touch "$stamp.started"

printf '  %-34s' "$name"
if "$@" >"$log" 2>&1 </dev/null; then
	mv "$stamp.started" "$stamp"
	printf 'done in %d:%02d\n' $((SECONDS / 60)) $((SECONDS % 60))
else
	printf 'FAILED\n\n'
	tail -n 30 "$log" >&2
	printf '\nThe whole log is %s\n' "$log" >&2
	exit 1
fi
