#!/bin/sh
# A daemon with worker threads under parallel clients, and a clean stop.
ask() { { printf '%b' "$1" && printf 'quit\r\n'; } | nc 127.0.0.1 11211; }

memcached -d -P "$PWD/pid" -u nobody -l localhost -t 4 -m 16
until ask 'version\r\n' 2>/dev/null; do sleep 0.2; done
ask 'set hits 0 0 1\r\n0\r\n'
for client in 1 2 3 4; do
	ask "$(seq 1 300 | sed "s/.*/set k$client-& 0 0 5\\\\r\\\\nvalue\\\\r\\\\nincr hits 1\\\\r/")\n" >/dev/null &
done
wait
ask 'get hits k4-300\r\ndelete k1-1\r\nflush_all\r\nget hits\r\n'
ask 'stats\r\n' | grep cmd_set
kill -TERM "$(cat pid)"
while [ -e pid ]; do sleep 0.2; done
