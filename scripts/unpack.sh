#!/usr/bin/env bash
# unpack.sh NAME DIRECTORY [MEMBER...]: a fresh copy of an upstream source.
# It comes from this machine's own Debian mirror, through an apt state of our own,
# and counts only if its checksum is the one in sources.txt.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

name=$1 tree=$2
shift 2
read -r _ package checksum < <(grep "^$name " "$top/scripts/sources.txt") ||
	die "no source called '$name' in scripts/sources.txt"
tarball=$cache/downloads/$name-${checksum:0:12}.tar

is_good() {
	[ -f "$1" ] && [ "$(sha256sum <"$1")" = "$checksum  -" ]
}

# private_apt get|cache ARGS...
private_apt() {
	"apt-$1" -o Dir::State::Lists="$cache/apt/lists" -o Dir::Cache="$cache/apt" \
		-o Dir::Etc::SourceList="$cache/apt/sources.list" -o Dir::Etc::SourceParts=/nonexistent \
		-o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# Of every version that the mirror lists, as it may have dropped the files of one.
addresses() {
	local version
	for version in $(private_apt cache showsrc --only-source "$package" | sed -n 's/^Version: //p'); do
		private_apt get source --only-source --print-uris "$package=$version"
	done | awk -F"'" "/SHA256:$checksum/ { print \$2 }"
}

download() {
	local uri
	mkdir -p "$cache/apt/lists/partial" "$cache/apt/archives/partial" "$cache/downloads"
	"$top/scripts/debian-mirrors.sh" deb-src >"$cache/apt/sources.list"
	private_apt get update
	for uri in $(addresses); do
		rm -f "$tarball.part"
		/usr/lib/apt/apt-helper -o APT::Sandbox::User="$(id -un)" download-file "$uri" "$tarball.part" ||
			continue
		is_good "$tarball.part" && mv "$tarball.part" "$tarball" && return
	done
	die "Debian's $package has no file with the SHA-256 $checksum; put a copy at $tarball"
}

# Two builds may share the cache, and its apt state.
mkdir -p "$cache"
{
	flock 9
	is_good "$tarball" || download
} 9>"$cache/download.lock"
rm -rf "$tree"
mkdir -p "$tree"
tar -xf "$tarball" -C "$tree" --strip-components=1 --no-same-owner --wildcards --no-wildcards-match-slash "${@/#/*/}"
