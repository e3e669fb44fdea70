#!/bin/sh
# A module, TLS and several workers, across a reload, a log reopen and a graceful stop. wget is the client.
mkdir -p site/deep
seq 60000 >site/deep/big
echo '<word>old</word>' >site/page.xml
echo '<transform version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform"><output method="text"/></transform>' >plain.xslt
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out certificate 2>/dev/null

configure() {
	cat >nginx.conf <<-END
		load_module /usr/lib/nginx/modules/ngx_http_xslt_filter_module.so;
		user www-data;
		worker_processes 3;
		pid nginx.pid;
		error_log error.log notice;
		events {}
		http {
			access_log access.log;
			default_type text/xml;
			sendfile on;
			aio threads;
			gzip on;
			server {
				listen 127.0.0.1:8080;
				listen 127.0.0.1:8443 ssl;
				ssl_certificate certificate;
				ssl_certificate_key key;
				root site;
				autoindex on;
				location = /page.xml { xslt_stylesheet plain.xslt; }
				location /version { return 200 $1; }
				location /proxied/ { proxy_pass http://127.0.0.1:8080/; }
			}
		}
	END
}

control() { nginx -p "$PWD" -e error.log -c nginx.conf "$@"; }
get() { wget -q --ca-certificate certificate -O - "https://localhost:8443/$1"; }

configure first
control
get page.xml
get proxied/deep/big | sha256sum
wget -q -r -N -k --compression=auto -nH -P mirror http://localhost:8080/deep/
sha256sum mirror/deep/big

configure second
control -s reload
until [ "$(get version)" = second ]; do sleep 0.2; done
get page.xml

mv access.log old.log
control -s reopen
until [ -s access.log ]; do get version >/dev/null; done
control -s quit
while [ -e nginx.pid ]; do sleep 0.2; done
echo "workers that ended well: $(grep -c 'exited with code 0' error.log)"
! grep 'exited on signal' error.log
