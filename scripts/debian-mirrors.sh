#!/usr/bin/env bash
# debian-mirrors.sh deb|deb-src: this machine's own apt sources for Debian 12, as a sources.list.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

apt-get indextargets --no-release-info --format "$1 \$(REPO_URI) \$(RELEASE) \$(COMPONENT)" \
	'Created-By: Packages' 'Component: main' | grep -E ' bookworm(-updates|-security)? ' | sort -u ||
	die "this machine has no apt source for Debian 12: add one for bookworm to /etc/apt/sources.list"
