#!/bin/sh
# The demonstration's workload, on the applets of the BusyBox that comes first in PATH.
PATH=$(dirname "$(command -v busybox)")/../libexec/busybox
exec sh "${0%/*}/../../../examples/workload.sh"
