#!/bin/sh
# Modules, CGI and parallel clients, across a reload.
modules=$(dirname "$(command -v lighttpd)")/../lib/lighttpd
mkdir site
seq 1 60000 >site/big
# shellcheck disable=SC2016 # For the script to expand.
printf '#!/bin/sh\nprintf "Content-Type: text/plain\\r\\n\\r\\n%%s\\n" "$QUERY_STRING"\n' >site/echo.cgi
chmod +x site/echo.cgi
echo user:secret >users

configure() {
	cat >lighttpd.conf <<-END
		server.modules = ("mod_rewrite", "mod_auth", "mod_authn_file", "mod_cgi", "mod_proxy",
			"mod_status", "mod_dirlisting", "mod_accesslog")
		server.document-root = "$PWD/site"
		server.port = 8080
		server.errorlog = "$PWD/errors"
		accesslog.filename = "$PWD/access"
		dir-listing.activate = "enable"
		status.status-url = "/status"
		cgi.assign = (".cgi" => "")
		url.rewrite-once = ("^/version\$" => "/echo.cgi?$1")
		auth.backend = "plain"
		auth.backend.plain.userfile = "$PWD/users"
		auth.require = ("/status" => ("method" => "basic", "realm" => "r", "require" => "valid-user"))
		proxy.server = ("/proxied/" => (("host" => "127.0.0.1", "port" => 8080)))
		proxy.header = ("map-urlpath" => ("/proxied/" => "/"))
	END
}

get() { busybox wget -q -O - "http://${2:-}127.0.0.1:8080/$1"; }

load() {
	clients=
	for client in 1 2 3; do
		for page in big proxied/big "echo.cgi?one" version; do
			get "$page" | busybox md5sum
		done >"client$client" &
		clients="$clients $!"
	done
	# shellcheck disable=SC2086 # A list.
	wait $clients
	cat client? | sort | uniq -c
}

configure first
lighttpd -D -m "$modules" -f lighttpd.conf &
server=$!
until get version 2>/dev/null; do sleep 0.2; done
load
get "" | grep -c '>big<'
get status 2>&1 || true
get "status?auto" user:secret@ | grep -c BusyServers

configure reloaded
kill -USR1 "$server"
until [ "$(get version 2>/dev/null)" = reloaded ]; do sleep 0.2; done
kill -HUP "$server"
load
kill -INT "$server"
wait "$server"
