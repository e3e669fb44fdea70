#!/bin/sh
# The demonstration's workload, on the applets of the BusyBox that comes first in PATH.
# shellcheck disable=SC2123 # No other program may stand in for an applet.
PATH=$(dirname "$(command -v busybox)")/../libexec/busybox
exec sh "${0%/*}/../../../examples/workload.sh"
