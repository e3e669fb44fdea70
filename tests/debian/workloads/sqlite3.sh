#!/bin/sh
# A log, threads, a mapping, a backup and an archive.
sqlite3 shell.db <<'END'
pragma journal_mode = wal;
pragma threads = 2;
pragma mmap_size = 1000000;
pragma cache_size = 10;
create table t as select value as n, hex(value * 7919) as text from generate_series(1, 200000);
create index by_text on t(text);
begin; delete from t where n % 2; rollback;
vacuum;
.backup copy.db
.once totals
select count(*), sum(n), max(text) from t;
.archive -c totals
.archive -t
pragma integrity_check;
END
cat totals
sqlite3 copy.db 'select count(*) from t'
