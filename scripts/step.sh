#!/usr/bin/env bash
# step.sh STAMP COMMAND...: run one build step, with one line of progress and a log.
# The stamp exists only once the step has succeeded, so an interrupted build resumes.
#
# INPUTS names all that decides the step's result, other stamps included. A step that also names its
# OUTPUTS is kept in the cache under a digest of those, so no checkout runs it twice. The stamp holds
# a digest of the outputs, or else of the inputs, and so stands for them as another step's input.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

stamp=$1
shift
name=$(basename "$stamp")
log=$build/logs/$name.log
read -ra inputs <<<"${INPUTS:-} scripts/common.sh"
read -ra outputs <<<"${OUTPUTS:-}"
unset INPUTS OUTPUTS
cd "$top"
mkdir -p "$build/logs" "$(dirname "$stamp")" "$cache/steps"
rm -f "$stamp"
# Dated from the start, so that a source edited meanwhile is built again.
touch "$stamp.started"
key=$(digest "${inputs[@]}")
kept=$cache/steps/$name-$key.tar

restore() {
	[ -e "$kept" ] && rm -rf "${outputs[@]}" && tar -xf "$kept" --touch --no-same-owner && touch "$kept"
}

keep() {
	# With an input that changed meanwhile, the result belongs to neither digest.
	[ "$(digest "${inputs[@]}")" = "$key" ] || return 0
	tar -cf "$kept.$$" "${outputs[@]}"
	mv "$kept.$$" "$kept"
	find "$cache/steps" -type f -mtime +30 -delete
}

printf '  %-34s' "$name"
if restore >"$log" 2>&1; then
	outcome='from the cache'
elif "$@" >"$log" 2>&1 </dev/null; then
	[ ${#outputs[@]} = 0 ] || keep
	printf -v outcome 'done in %d:%02d' $((SECONDS / 60)) $((SECONDS % 60))
else
	printf 'FAILED\n\n'
	tail -n 30 "$log" >&2
	printf '\nThe whole log is %s\n' "$log" >&2
	exit 1
fi
[ ${#outputs[@]} = 0 ] || key=$(digest "${outputs[@]}")
echo "$key" >"$stamp.new"
touch --reference="$stamp.started" "$stamp.new"
mv "$stamp.new" "$stamp"
rm "$stamp.started"
echo "$outcome"
