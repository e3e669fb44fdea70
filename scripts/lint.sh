#!/usr/bin/env bash
# Run every linter on our own files, tests included, and end with a count.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

cd "$top"
venv=$cache/lint-$(sha256sum <scripts/lint-requirements.txt | cut -c1-12)
if [ ! -x "$venv/bin/ruff" ]; then
	/usr/bin/python3 -m venv "$venv"
	"$venv/bin/pip" install --quiet --requirement scripts/lint-requirements.txt
fi

ours() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

checkpatch() {
	# It would take our repository for the kernel's.
	local script=(env GIT_DIR=/nonexistent "$build/src/linux/scripts/checkpatch.pl" --root="$build/src/linux" --quiet --terse --show-types)
	# A refused call does answer ENOSYS.
	script+=(--ignore=ENOSYS)
	ours 'kernel/src/*.[ch]' 'kernel/src/*Kconfig' 'kernel/src/*.rst' | xargs -0 "${script[@]}" --file &&
		"${script[@]}" --no-signoff kernel/patches/*
}

clang_format() {
	ours '*.c' '*.cpp' '*.h' ':!kernel' | xargs -0 clang-format-19 --dry-run --Werror
}

# tidy_once FILE ARGS...: a file that passed is not read again until it, a header or a setting changes.
tidy_once() {
	local passed
	passed=$cache/tidy/$({ echo "$tidy_inputs $1" && cat "$1"; } | sha256sum | cut -c1-32)
	[ -e "$passed" ] || { clang-tidy-19 --quiet "$@" && touch "$passed"; }
}

clang_tidy() {
	local sysroot=$build/lib/sysweir/x86_64/sysroot
	local each=(xargs -0 -P "$jobs" -I{} bash -c 'tidy_once "$@"' - {})
	tidy_inputs=$({ clang-tidy-19 --version &&
		ours '*.h' '*.inc' '*.clang-tidy' '*CMakeLists.txt' scripts/lint.sh | xargs -0 cat; } | sha256sum)
	export tidy_inputs
	export -f tidy_once
	mkdir -p "$cache/tidy"
	# An example needs OpenSSL's headers, which this machine's stand in for.
	ours '*.cpp' | "${each[@]}" -p "$build/obj/host" &&
		ours '*.c' ':!kernel' | "${each[@]}" -- --target=x86_64-linux-musl --sysroot="$sysroot" -w \
			-idirafter /usr/include -idirafter "/usr/include/$(gcc -dumpmachine)"
}

shell_check() { ours '*.sh' .ci/run | xargs -0 shellcheck --external-sources; }
ruff() { "$venv/bin/ruff" check --quiet && "$venv/bin/ruff" format --quiet --check; }
type_check() { /usr/bin/python3 -m mypy; }

passed=0 failed=0
for linter in checkpatch clang_format clang_tidy shell_check ruff type_check; do
	if output=$("$linter" 2>&1); then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
		printf '%s failed:\n%s\n' "$linter" "$output" | grep -v 'warnings\? generated'
	fi
done
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
