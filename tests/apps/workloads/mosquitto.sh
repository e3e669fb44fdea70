#!/bin/sh
# A plug-in that edits every message, clients that share a library, a reload and a restart.
prefix=$(dirname "$(command -v mosquitto)")/..
export LD_LIBRARY_PATH="$prefix/lib"
cat >mosquitto.conf <<-END
	listener 1883 127.0.0.1
	user root
	allow_anonymous true
	persistence true
	log_dest none
	plugin $prefix/lib/mosquitto/mosquitto_payload_modification.so
END

start() {
	mosquitto -c mosquitto.conf 2>>errors &
	server=$!
	until mosquitto_pub -h 127.0.0.1 -t ready -n 2>/dev/null; do sleep 0.2; done
}

start
mosquitto_sub -h 127.0.0.1 -c -i reader -q 2 -t 'news/#' -E
seq 1 50 | mosquitto_pub -h 127.0.0.1 -q 2 -t news/numbers -l
mosquitto_pub -h 127.0.0.1 -q 1 -r -t kept -m retained
kill -HUP "$server"
mosquitto_sub -h 127.0.0.1 -c -i reader -q 2 -t 'news/#' -C 50 | tail -n 2
kill -TERM "$server"
wait "$server"

start
mosquitto_sub -h 127.0.0.1 -t kept -C 1 | grep -a 'hello retained'
kill -TERM "$server"
wait "$server"
