#!/bin/sh
# Files, pipes, threads, children and signals. `env` keeps the shell's built-ins out.
mkdir -p a/b/c
seq 200000 | shuf --random-source="$0" -n 20 | wc -l
seq 200000 | tac | sort -n --parallel=2 -S 1M | tee a/b/numbers | sha256sum
split -n l/3 --filter='wc -l' a/b/numbers
cp -a a copy
ln -s b/numbers copy/link
chmod -R go= copy
chown -R 1:1 copy
mv copy moved
touch -d '2001-02-03' moved/b/numbers
stat -L -c '%s %a %u %y' moved/link
ls -R moved
du -sb --apparent-size moved/b/numbers
dd if=a/b/numbers bs=1k skip=3 count=5 conv=fsync of=part status=none
od -An -tx1 part | head -n 2 | tr -s ' ' | cut -c1-20
mkfifo fifo
env printf '%s\n' through a pipe >fifo &
paste -s ./fifo
timeout 0.3 tail -f part >/dev/null || echo "timeout: $?"
nice nohup env true 2>/dev/null
install -m 600 part installed
truncate -s 1M installed
shred -u installed
df / >/dev/null
id -un
factor 600851475143
rm -r a moved
