#!/bin/sh
# Runs in the appliance: sysweir-run --image DIR sh <examples/try-appliance.sh
set -eu
wget -q -O - --header 'Accept-Encoding: gzip' 'http://[::1]/home' | gunzip
redis-cli set greeting hello >/dev/null
redis-cli get greeting
for process in /proc/[0-9]*; do
	# The kernel's own threads have no program.
	if [ -e "$process/exe" ]; then
		printf '%-14s%s\n' "$(cat "$process/comm")" "$(sed -n 's/^Sysweir:.//p' "$process/status")"
	fi
done
