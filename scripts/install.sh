#!/usr/bin/env bash
# install.sh DIRECTORY sysembed|sysweir: copy a part of the build there. Nothing in it names that place.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

to=$(realpath -m "$1") part=$2
umask 022
commands=("$part")
[ "$part" = sysembed ] || commands=(sysweir-cc sysweir-image sysweir-run)
mkdir -p "$to/bin" "$to/share/man/man1" "$to/share/doc/$part"

# A command's page is its section of the manual, with each heading one level up.
for command in "${commands[@]}"; do
	install -m 755 "$build/bin/$command" "$to/bin/"
	{
		printf '# NAME\n\n%s - %s\n\n# DESCRIPTION\n' "$command" \
			"$(sed -n "s/^| \[\`$command\`\][^|]*| \(.*\) |\$/\l\1/p" "$top/docs/commands.md")"
		sed -n "/^## $command\$/,/^## /{/^## /!p}" "$top/docs/commands.md" | sed 's/^###/##/; s/\\|/ or /g'
		printf '\n# SEE ALSO\n\nThe manual, in share/doc/%s.\n' "$part"
	} | lowdown -s -tman --nroff-nolinks -M "title=${command^^}" -M section=1 -M "date= " \
		-M "source=Sysweir $(cat "$top/VERSION")" >"$to/share/man/man1/$command.1"
done

if [ "$part" = sysweir ]; then
	install -m 755 "$build/bin/sysweir-c++" "$to/bin/"
	echo '.so man1/sysweir-cc.1' >"$to/share/man/man1/sysweir-c++.1"
fi

copy() { rsync -rlt --chmod=u=rwX,go=rX --perms "$@"; }
cd "$top"
copy --relative README.md CHANGELOG.md LICENSE.md LICENSES docs examples kernel/src/Documentation \
	kernel/src/include/uapi "$to/share/doc/$part/"
if [ "$part" = sysembed ]; then
	install -D -m 644 packaging/apt.conf "$to/share/sysembed/apt.conf"
else
	mkdir -p "$to/lib"
	copy --delete --exclude='kernel-*' --exclude=__pycache__ "$build/lib/sysweir" "$to/lib/"
	/usr/bin/python3 -m compileall -q -s "$to" "$to/lib/sysweir/python"
fi
