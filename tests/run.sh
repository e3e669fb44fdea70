#!/usr/bin/env bash
# run.sh PYTEST-ARGS...: run tests against what is in build/. `make test` builds that first.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

cd "$top"
exec /usr/bin/python3 -m pytest --numprocesses="$jobs" "$@"
