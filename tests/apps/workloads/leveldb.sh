#!/bin/sh
# db_bench, whose times are left out: writes, reads, compactions in the background, and threads.
bench() { db_bench --db=db --num=5000 --write_buffer_size=65536 "$@" 2>/dev/null | sed -n 's/ *:.*micros.op;[^(]*/ /p'; }

bench
bench --threads=3 --benchmarks=fillrandom,readwhilewriting,seekordered,deleterandom,compact | cut -d ' ' -f 1
bench --benchmarks=fillseq,open,readrandom
leveldbutil dump db/*.ldb | grep -c ' : val'
