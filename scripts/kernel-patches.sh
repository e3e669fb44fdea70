#!/usr/bin/env bash
# kernel-patches.sh DIRECTORY: our files and our hooks, as a series for `git am` on Linux 6.12.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

mail_header() { printf 'From %040d Mon Sep 17 00:00:00 2001\nFrom: %s\n' 0 "$author"; }

rm -rf "$1"
mkdir -p "$1"
{
	mail_header
	cat <<-END
		Subject: [PATCH] sysweir: add the code, its manual and its selftests

		Sysweir confines a program to the system calls that its own code can
		make. Nothing builds these files until the next patch.
		---
	END
	cd "$top/kernel/src"
	find . -type f -printf '%P\n' | LC_ALL=C sort | while read -r file; do
		# Its status says that the two differ.
		git -c diff.noprefix=false diff --no-index --no-color --no-ext-diff /dev/null "$file" || [ $? = 1 ]
	done
} >"$1/0000-sysweir-files.patch"
for file in "$top"/kernel/patches/*.patch; do
	{ mail_header && cat "$file"; } >"$1/${file##*/}"
done
echo "In a Linux 6.12 tree, run: git am $1/*.patch"
