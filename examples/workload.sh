#!/bin/sh
# Everyday work for a BusyBox. Its applets must come first in PATH.
set -eu
cd "$(mktemp -d)"

echo "pipes:    $(seq 1 2000 | grep 7 | sort -rn | awk '{ sum += $1 } END { print sum }')"

mkdir site copy
seq 1 5000 >site/index.html
tar -cf - site | gzip >site.tar.gz
gunzip <site.tar.gz | tar -xf - -C copy
cmp site/index.html copy/site/index.html
echo "tar+gzip: $(wc -c <copy/site/index.html) bytes came back"

httpd -f -p 127.0.0.1:8080 -h site &
server=$!
until wget -q -O page http://127.0.0.1:8080/ 2>/dev/null; do
	kill -0 "$server"
	sleep 0.1
done
echo "httpd:    wget got a page with MD5 $(md5sum <page | cut -c1-32)"

caught=no
trap 'caught=yes' USR1
kill -USR1 $$
kill -STOP "$server"
kill -CONT "$server"
kill -TERM "$server"
wait "$server" 2>/dev/null || status=$?
echo "signals:  trap ran: $caught; httpd ended with status ${status:-0}"
