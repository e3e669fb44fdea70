#!/usr/bin/env bash
# run-kselftests.sh ARCH [NAME [RUNNER-OPTION...]]: boot the kernel and run its Sysweir selftests.
# It fails unless each program ran some tests and passed them all, with no skip.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

arch=$1
cd "$build/kselftests/$arch"
boot=panic_on_warn=1
# The other ways into the kernel, which must be open to show that each is guarded.
[ "$arch" != x86_64 ] || boot+=' ia32_emulation=1 syscall.x32=y vsyscall=xonly'

for name in ${2:-*_test}; do
	# Their violations are meant, so only the runner's own complaints are shown.
	# shellcheck disable=SC2016 # The guest's shell expands it.
	output=$("$build/bin/sysweir-run" --arch "$arch" --smp 2 --timeout 1200 --append "$boot" "${@:3}" -- \
		/bin/sh -c '"$0" 2>&1' "./$name" </dev/null 2> >(grep -vE '^(sysweir: |  )' >&2)) && status=0 || status=$?
	echo "$output"
	[ "$status" = 0 ] || die "$name on $arch: exit status $status"
	grep -qE '^# Totals: pass:[1-9][0-9]* fail:0 xfail:0 xpass:0 skip:0 error:0$' <<<"$output" ||
		die "$name on $arch did not pass every test"
done
