#!/usr/bin/env bash
# debian-root.sh ARCH|services: a Debian 12 in build/debian, from this machine's own mirror, as input for tests.
# Installed here instead, its servers would start.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

root=$build/debian/$1
case $1 in
x86_64)
	packages=busybox-static,ffmpeg,libc6-dbg,libnginx-mod-http-xslt-filter,m4,mariadb-server,memcached,netcat-openbsd
	options=(--variant=minbase "--include=$packages,nginx,openssl,procps,redis-server,sqlite3,tcl,vim,wget")
	;;
services)
	packages=chrony,cron,curl,dnsmasq,haproxy,libc6-dbg,lighttpd,openssh-server,openssl,perl,postgresql,python3
	options=(--variant=minbase "--include=$packages,bind9-host,procps,systemd-sysv")
	;;
*) options=(--variant=extract --arch=arm64 "--include=base-files,busybox-static,coreutils,dash") ;;
esac
sources=$("$top/scripts/source.py" bookworm --mirrors)
rm -rf --one-file-system "$root" "$root.part"
mkdir -p "$(dirname "$root")"
mmdebstrap --aptopt='APT::Sandbox::User "root"' --skip=check/qemu "${options[@]}" bookworm "$root.part" - <<<"$sources"
mv "$root.part" "$root"
