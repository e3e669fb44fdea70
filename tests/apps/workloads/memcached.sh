#!/bin/sh
# Worker threads under parallel clients, the background threads, and a clean stop.
ask() { { printf '%b' "$1" && printf 'quit\r\n'; } | busybox nc 127.0.0.1 11211; }

memcached -u nobody -l 127.0.0.1 -t 4 -m 16 &
server=$!
until ask 'version\r\n' 2>/dev/null; do sleep 0.2; done

ask 'set hits 0 0 1\r\n0\r\n'
clients=
for client in 1 2 3 4; do
	ask "$(seq 1 300 | sed "s/.*/set k$client-& 0 0 5\\\\r\\\\nvalue\\\\r\\\\nincr hits 1\\\\r/")\n" >/dev/null &
	clients="$clients $!"
done
# shellcheck disable=SC2086 # A list.
wait $clients
ask 'get hits k4-300\r\ndelete k1-1\r\nflush_all\r\nget hits\r\n'
ask 'stats\r\n' | grep cmd_set
kill -TERM "$server"
wait "$server"
