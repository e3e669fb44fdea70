#!/usr/bin/env bash
# Run every linter on our own files, tests included, and end with a count.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

cd "$top"
linux=$(scripts/linux-source.sh)
venv=$cache/lint-$(sha256sum <scripts/lint-requirements.txt | cut -c1-12)
if [ ! -x "$venv/bin/ruff" ]; then
	/usr/bin/python3 -m venv "$venv"
	"$venv/bin/pip" install --quiet --requirement scripts/lint-requirements.txt
fi

ours() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

checkpatch() {
	# It would take our repository for the kernel's.
	local script=(env GIT_DIR=/nonexistent "$linux/scripts/checkpatch.pl" --root="$linux" --quiet --terse --show-types)
	# A refused call does answer ENOSYS.
	script+=(--ignore=ENOSYS)
	ours 'kernel/src/*.[ch]' 'kernel/src/*Kconfig' 'kernel/src/*.rst' | xargs -0 "${script[@]}" --file &&
		"${script[@]}" --no-signoff kernel/patches/*
}

clang_format() {
	ours '*.c' '*.cpp' '*.h' ':!kernel' | xargs -0 clang-format-19 --dry-run --Werror
}

clang_tidy() { ours '*.c' '*.cpp' ':!kernel' | xargs -0 scripts/tidy.py; }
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
