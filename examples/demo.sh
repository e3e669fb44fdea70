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

# attack PROGRAM LEVEL FUNCTION...: overflow the name, into the pointers that follow it.
attack() {
	local name address byte
	sysweir-cc -fsysweir="$2" -O2 -g -static "$top/examples/$1.c" -o "$1"
	printf AAAAAAAAAAAAAAAA >"$1.request"
	for name in "${@:3}"; do
		address=0x$("$llvm/bin/llvm-nm" "$1" | awk -v name="$name" '$3 == name { print $1 }')
		for byte in 0 1 2 3 4 5 6 7; do
			printf '%b' "\\x$(printf %02x $((address >> 8 * byte & 255)))" >>"$1.request"
		done
	done
	touch records
	sysweir-run --timeout 60 --rw . "./$1" <"$1.request" 2>&1 && status=0 || status=$?
	if [ "$2" = none ]; then
		[ ! -e records ] || die "the attack did not work on the unprotected program"
	elif [ "$status" = 159 ] && [ -e records ]; then
		echo "killed with status $status, and the records are still there"
	else
		die "the attack was not stopped (status $status)"
	fi
}

printf '\n3. A corrupted function pointer (examples/hijack.c), unprotected\n\n'
attack hijack none delete_records

printf '\n4. The same attack, protected\n\n'
attack hijack flow delete_records

printf '\n5. A hijack that pads with legal calls (examples/padding.c), unprotected\n\n'
attack padding none load_page delete_records

printf '\n6. The same attack, protected: unlink may follow close, but not in a thread that serves\n\n'
attack padding flow load_page delete_records
echo
sysembed why padding unlink --after close | grep '^in phase'
