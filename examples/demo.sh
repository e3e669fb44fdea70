#!/usr/bin/env bash
# What `make demo` shows. It fails unless everything goes as it says.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

PATH=$build/bin:$PATH
prefix=$build/apps/x86_64-flow/prefix
rm -rf "$build/demo"
mkdir -p "$build/demo"
cd "$build/demo"

printf '\n1. BusyBox, unmodified, compiled with sysweir-cc\n\n'
(cd "$prefix/bin" && sysembed inspect busybox)

printf '\n2. At work under the patched kernel\n\n'
sysweir-run --timeout 60 --log workload.log -- \
	env PATH="$prefix/libexec/busybox" sh "$top/examples/workload.sh" </dev/null
! grep -q 'sysweir: ' workload.log || die "the workload caused a violation"
echo "no violation"

# attack LEVEL: overflow the name, so that the reply goes to delete_records.
attack() {
	local address byte
	sysweir-cc -fsysweir="$1" -O2 -g -static "$top/examples/hijack.c" -o hijack
	address=0x$("$llvm/bin/llvm-nm" hijack | awk '$3 == "delete_records" { print $1 }')
	printf AAAAAAAAAAAAAAAA >request
	for byte in 0 1 2 3 4 5 6 7; do
		printf '%b' "\\x$(printf %02x $((address >> 8 * byte & 255)))" >>request
	done
	touch records
	sysweir-run --timeout 60 --rw . ./hijack <request 2>&1 && status=0 || status=$?
}

printf '\n3. A corrupted function pointer (examples/hijack.c), unprotected\n\n'
attack none
[ ! -e records ] || die "the attack did not work on the unprotected program"

printf '\n4. The same attack, protected\n\n'
attack flow
if [ "$status" != 159 ] || [ ! -e records ]; then
	die "the attack was not stopped (status $status)"
fi
echo "killed with status $status, and the records are still there"
