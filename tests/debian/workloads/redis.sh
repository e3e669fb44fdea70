#!/bin/sh
# Clients, a script, both kinds of persistence, a replica, and a signal.
start() {
	mkdir "$1"
	redis-server --port "$1" --dir "$PWD/$1" --appendonly yes --io-threads 2 --repl-diskless-sync-delay 0 \
		--logfile log --syslog-enabled yes &
	until [ "$(redis-cli -p "$1" ping 2>/dev/null)" = PONG ]; do sleep 0.2; done
}

await() { until redis-cli -p "$1" info | grep -q "$2"; do sleep 0.2; done; }

start 7000
redis-benchmark -p 7000 -n 500 -c 8 -t set,get,incr,lpush,sadd,hset -q >/dev/null
redis-cli -p 7000 eval 'return redis.call("llen", "mylist")' 0
redis-cli -p 7000 bgsave
await 7000 rdb_bgsave_in_progress:0
redis-cli -p 7000 bgrewriteaof
await 7000 aof_rewrite_in_progress:0
start 7001
redis-cli -p 7001 replicaof localhost 7000
await 7001 master_link_status:up
redis-cli -p 7001 llen mylist
# A replica ignores the signal while it still writes its first log.
await 7001 aof_rewrite_in_progress:0
redis-cli -p 7000 shutdown
kill -TERM $!
wait $!
