#!/usr/bin/env bash
# packages.sh GROUP: install those Debian packages of the group that are missing.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

missing=()
while read -r package; do
	[ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
		missing+=("$package")
done < <(awk -v group="$1" '$1 == group { for (i = 2; i <= NF; i++) print $i }' "$top/scripts/packages.txt")
[ ${#missing[@]} != 0 ] || exit 0

echo "Installing Debian packages: ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
if [ "$(id -u)" != 0 ]; then
	sudo -v || die "as root, run: apt-get install --no-install-recommends ${missing[*]}"
	as_root=(sudo "${as_root[@]}")
fi
# A source that we do not need may be out of reach, so only the install must succeed.
# shellcheck disable=SC2016 # The inner shell expands it.
"$top/scripts/step.sh" "$build/stamps/packages-$1" "${as_root[@]}" sh -c \
	'dpkg --configure -a; apt-get update; apt-get install -y --no-install-recommends "$@"' sh "${missing[@]}"
