#!/bin/sh
# Logins by key: a command, a large stream, a refused stranger, and a stop.
export HOME="$PWD"
mkdir -m 700 keys
for name in host client stranger; do dropbearkey -t ed25519 -f $name >/dev/null 2>&1; done
dropbearkey -y -f client | grep ^ssh- >keys/authorized_keys
# It trusts no key below a directory that others may write.
chmod go-w . ..

# A guest of another architecture lacks root's usual shell.
echo "root:x:0:0::$PWD:/bin/sh" >passwd
busybox unshare -m sh -c 'busybox mount --bind passwd /etc/passwd && exec "$@"' sh \
	dropbear -F -E -s -p 127.0.0.1:2222 -r host -D "$PWD/keys" -P pid 2>log &
until [ -s pid ]; do sleep 0.2; done
login() { DROPBEAR_PASSWORD=none dbclient -y -y -p 2222 "$@" 2>/dev/null; }

login -i client root@127.0.0.1 'echo logged in; exit 3' || echo "status $?"
seq 1 50000 | login -i client root@127.0.0.1 cat | busybox md5sum
login -i stranger root@127.0.0.1 true || echo refused
kill $!
wait $! || true
grep -c 'Pubkey auth succeeded' log
