#!/bin/sh
# Installation, transactions in three engines, parallel clients, a dump, and a shutdown.
client() { mariadb --no-defaults -S "$PWD/socket" "$@"; }

mariadb-install-db --no-defaults --user=mysql --datadir="$PWD/data" >/dev/null 2>&1
mariadbd --no-defaults --user=mysql --datadir="$PWD/data" --socket="$PWD/socket" --port=3307 \
	--bind-address=localhost --log-bin 2>log &
until client -e 'select 1' >/dev/null 2>&1; do sleep 0.2; done
for engine in InnoDB Aria MyISAM; do
	client test <<-END
		create table $engine (n int primary key, t text, key (t(8))) engine = $engine;
		insert into $engine select seq, md5(seq) from seq_1_to_20000;
		begin; update $engine set t = 'x' where n % 3 = 0; commit;
		alter table $engine add column extra int;
		select count(distinct t) from $engine;
		check table $engine;
	END
done
mariadb-slap --no-defaults -S "$PWD/socket" --auto-generate-sql --concurrency=4 >/dev/null
mariadb-dump --no-defaults -S "$PWD/socket" --compact test | sha256sum
client -e 'flush logs; drop database test; shutdown'
wait $!
