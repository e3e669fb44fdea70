#!/usr/bin/env bash
# debian-root.sh DIRECTORY MMDEBSTRAP-OPTIONS...: Debian 12 from this machine's own mirror, as input for tests.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

root=$1
shift
# shellcheck disable=SC2016 # apt expands these.
sources=$(apt-get indextargets --no-release-info --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
	'Created-By: Packages' 'Component: main' | grep -E ' bookworm(-updates|-security)? ' | sort -u) ||
	die "this machine has no apt source for Debian 12"
rm -rf --one-file-system "$root" "$root.part"
mkdir -p "$(dirname "$root")"
mmdebstrap --aptopt='APT::Sandbox::User "root"' --skip=check/qemu "$@" bookworm "$root.part" - <<<"$sources"
mv "$root.part" "$root"
