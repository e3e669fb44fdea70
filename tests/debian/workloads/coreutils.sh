#!/bin/sh
# Files, pipes, threads, children and signals, and then each program's start and end.
mkdir -p a/b/c
seq 100000 | shuf --random-source="$0" -n 20 | wc -l
seq 100000 | tac | sort -n --parallel=2 -S 1M | tee a/b/numbers | sha256sum
split -n l/3 a/b/numbers
csplit -s a/b/numbers 500
cp -a a copy
ln -s b/numbers copy/link
chmod -R go= copy
chown -R 1:1 copy
chgrp root copy
mv copy moved
touch -d '2001-02-03' moved/b/numbers
stat -L -c '%s %a %U %y' moved/link
stat -f . >/dev/null
ls -lR moved >/dev/null
du -sb --apparent-size moved/b/numbers
realpath --relative-to=. moved/link
dd if=a/b/numbers bs=1k skip=3 count=5 conv=fsync of=part status=none
od -An -tx1 part | head -n 2 | tr -s ' ' | cut -c1-20
base64 part | fold -w 30 | nl | uniq | cksum
mkfifo fifo
env printf '%s\n' through a pipe >fifo &
paste -s ./fifo
timeout 1 tail -f part >/dev/null || echo "timeout: $?"
nice nohup env true 2>/dev/null
install -m 600 part installed
truncate -s 1M installed
sync installed
shred -u installed
rmdir "$(mktemp -d -p .)"
{ df / && who && uname -a && nproc && date; } >/dev/null
id root
sleep 0.1
factor 600851475143
rm -r a moved
while read -r program; do "$program" --version >/dev/null || echo "$program"; done </programs
