#!/bin/sh
# Several workers under parallel clients, across a reload, a log reopen, a binary upgrade and a
# graceful stop.
mkdir -p logs site
seq 1 60000 >site/big
echo small >site/small
chmod a+rx .

configure() {
	cat >nginx.conf <<-END
		worker_processes 3;
		pid nginx.pid;
		error_log logs/error.log notice;
		events {}
		http {
			access_log logs/access.log;
			sendfile on;
			aio threads;
			server {
				listen 127.0.0.1:8080;
				listen [::1]:8080;
				gzip on;
				gzip_types *;
				rewrite ^/large\$ /big;
				root site;
				autoindex on;
				location /version { alias site/$1; }
				location /proxied/ { proxy_pass http://127.0.0.1:8080/; }
			}
		}
	END
}

# An upgrade execs the name by which it was started.
control() { "$(command -v nginx)" -p "$PWD" -e logs/error.log -c nginx.conf "$@"; }
get() { busybox wget -q -O - "http://127.0.0.1:8080/$1"; }

load() {
	for client in 1 2 3 4; do
		for page in small big proxied/big small proxied/small; do
			get "$page" | busybox md5sum
		done >"client$client" &
	done
	wait
	cat client? | sort | uniq -c
}

configure small
control
load
get "" | grep -c href
busybox wget -q -O - --header 'Accept-Encoding: gzip' 'http://[::1]:8080/large' | busybox gunzip | busybox md5sum
get missing 2>&1 || true

echo reloaded >site/new
configure new
control -s reload
until [ "$(get version)" = reloaded ]; do sleep 0.2; done
load

mv logs/access.log logs/old.log
control -s reopen
until [ -s logs/access.log ]; do get small >/dev/null; done

old=$(cat nginx.pid)
kill -USR2 "$old"
until [ -s nginx.pid.oldbin ] && [ -s nginx.pid ]; do sleep 0.2; done
kill -QUIT "$old"
while [ -e nginx.pid.oldbin ]; do sleep 0.2; done
load

control -s quit
while [ -e nginx.pid ]; do sleep 0.2; done
echo "workers that ended well: $(grep -c 'exited with code 0' logs/error.log)"
! grep 'exited on signal' logs/error.log
