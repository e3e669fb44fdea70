#!/bin/sh
# SQLite's own benchmark on a file, then the shell with a log, threads and a backup.
speedtest1 --size 5 --verify speed.db | grep -e Hash -e '^ *[0-9]* - ' | sed 's/\.\.\..*//'
speedtest1 --size 2 --journal wal --threads 2 --mmap 1000000 wal.db >/dev/null
sqlite3 shell.db <<'END'
pragma journal_mode = wal;
pragma threads = 2;
create table t as select value as n, hex(value * 7919) as text from generate_series(1, 20000);
create index by_text on t(text);
begin; delete from t where n % 2; rollback;
vacuum;
.backup copy.db
.once | sort -r
select count(*), sum(n), max(text) from t;
pragma integrity_check;
END
sqlite3 copy.db 'select count(*) from t'
