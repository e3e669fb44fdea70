#!/bin/sh
# Clients, scripts, both kinds of persistence, a replica, and a restart.
start() {
	redis-server --port "$1" --dir "$PWD/$1" --appendonly yes --io-threads 2 \
		--ignore-warnings ARM64-COW-BUG --logfile log &
	until [ "$(redis-cli -p "$1" ping 2>/dev/null)" = PONG ]; do sleep 0.2; done
}

await() { until redis-cli -p "$1" info | grep -q "$2"; do sleep 0.2; done; }

mkdir 7000 7001
start 7000
redis-benchmark -p 7000 -n 500 -c 8 -t set,get,incr,lpush,sadd,hset -q >/dev/null
redis-cli -p 7000 get counter:__rand_int__
redis-cli -p 7000 eval 'return {pcall(error, "caught"), redis.call("llen", "mylist")}' 0
redis-cli -p 7000 bgsave
await 7000 rdb_bgsave_in_progress:0
redis-cli -p 7000 bgrewriteaof
await 7000 aof_rewrite_in_progress:0

start 7001
redis-cli -p 7001 replicaof 127.0.0.1 7000
await 7001 master_link_status:up
redis-cli -p 7001 llen mylist
redis-cli -p 7001 flushall async
# Forced, since it would refuse while it still writes its first log.
redis-cli -p 7001 shutdown nosave force
redis-cli -p 7000 shutdown
wait

start 7000
redis-cli -p 7000 dbsize
kill -TERM $!
wait $!
