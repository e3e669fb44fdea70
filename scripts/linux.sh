# shellcheck shell=bash
# Sourced by the scripts that need the Linux tree.
#
# The tree and its objects live in the cache, one for each source, and all checkouts share them.
# Whoever holds the lock lays its own patches and files over the tree. Only the files that differ
# get a new date, so only what they affect is compiled again.
# shellcheck source=scripts/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

debian_linux=/usr/src/linux-source-6.12.tar.xz
linux_source=$(realpath -m "${SYSWEIR_LINUX:-$debian_linux}")
linux_home=$cache/linux/$(sha256sum <<<"$linux_source" | cut -c1-12)
linux=$linux_home/src

# Changes when the source does.
linux_identity() {
	[ -e "$linux_source" ] || die "there is no Linux source at $linux_source"
	find "$linux_source" -name .git -prune -o ! -type d -printf '%P %s %T@\n' | LC_ALL=C sort | sha256sum
}

# For an image's report: Debian's revision, or else upstream's version.
linux_provenance() {
	if [ "$linux_source" = "$debian_linux" ]; then
		dpkg-query -Wf '{"name": "linux", "package": "${source:Package}", "revision": "${source:Version}"}\n' \
			linux-source-6.12
	else
		echo "{\"name\": \"linux\", \"package\": null, \"revision\": \"$(make -s -C "$linux" kernelversion)\"}"
	fi
}

unpack_linux() {
	local version
	rm -rf "$linux_home"
	mkdir -p "$linux" "$linux_home/originals"
	touch "$linux_home/laid"
	if [ -d "$linux_source" ]; then
		rsync -a --exclude=.git "$linux_source/" "$linux/"
	else
		tar -xf "$linux_source" -C "$linux" --strip-components=1
	fi
	version=$(make -s -C "$linux" kernelversion)
	[[ $version == 6.12.* ]] || die "$linux_source is Linux $version, and the patches are for 6.12"
}

lay_ours_over_linux() {
	local stage=$linux_home/stage
	# Upstream's copy of every file that was ever patched, so that a patch can also go away.
	sed -n 's|^--- a/||p' "$top"/kernel/patches/*.patch |
		rsync --ignore-existing --files-from=- "$linux/" "$linux_home/originals/"
	rm -rf "$stage"
	cp -r "$linux_home/originals" "$stage"
	apply_patches "$stage" "$top/kernel/patches"
	cp -r "$top/kernel/src/." "$stage"

	find "$stage" -type f -printf '%P\n' | sort >"$linux_home/laid.new"
	sort "$linux_home/laid" | comm -23 - "$linux_home/laid.new" | (cd "$linux" && xargs -rd '\n' rm -f)
	mv "$linux_home/laid.new" "$linux_home/laid"
	rsync -r --checksum "$stage/" "$linux/"
}

# The tree is this checkout's until the calling shell ends.
use_linux() {
	local identity
	identity=$(linux_identity)
	mkdir -p "$cache/linux"
	exec 9>"$linux_home.lock"
	flock 9
	if ! cmp -s - "$linux_home/identity" <<<"$identity"; then
		unpack_linux
		echo "$identity" >"$linux_home/identity"
	fi
	lay_ours_over_linux
}

# kernel_make ARCH ARGS...: make in that tree, for one architecture.
kernel_make() {
	local arch=$1 flags
	shift
	case $arch in
	x86_64) flags=(ARCH=x86_64 CC="ccache gcc") ;;
	aarch64) flags=(ARCH=arm64 LLVM=-19 CC="ccache clang-19" HOSTCC=gcc HOSTLD=ld) ;;
	*) die "unknown architecture '$arch': use x86_64 or aarch64" ;;
	esac
	CCACHE_BASEDIR=$linux_home KBUILD_BUILD_TIMESTAMP=1970-01-01 KBUILD_BUILD_VERSION=1 \
		KBUILD_BUILD_USER=sysweir KBUILD_BUILD_HOST=sysweir \
		make -C "$linux" -j"$jobs" "${flags[@]}" "$@"
}
