#!/bin/sh
# Names from a file and from another server, a reload, a DHCP server's start, and TFTP.
chmod a+rx .
mkdir files
seq 1 5000 >files/list
echo '192.0.2.1 first.test' >hosts

start() {
	name=$1
	shift
	dnsmasq --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces --user=nobody --group=nogroup \
		--pid-file="$PWD/$name.pid" --log-facility="$PWD/$name.log" --log-queries "$@"
}
ask() { busybox nslookup -type=a "$1" 127.0.0.1 2>&1 | grep '^Address: 192\|NXDOMAIN'; }

start upstream --listen-address=127.0.0.1 --port=5353 --address=/far.test/192.0.2.9 --local=/test/
start main --listen-address=127.0.0.1 --server='127.0.0.1#5353' --addn-hosts="$PWD/hosts" \
	--enable-tftp --tftp-root="$PWD/files" \
	--dhcp-range=192.0.2.50,192.0.2.60 --dhcp-leasefile="$PWD/leases" --dhcp-script=/bin/true
for name in first.test far.test far.test missing.test; do ask $name; done

echo '192.0.2.2 second.test' >>hosts
kill -HUP "$(cat main.pid)"
until ask second.test | grep Address; do sleep 0.2; done
kill -USR1 "$(cat main.pid)"
kill -USR2 "$(cat main.pid)"

busybox tftp -g -r list -l - 127.0.0.1 2>/dev/null | busybox md5sum
# Over TCP, which a child serves.
printf '\0\32\0\1\1\0\0\1\0\0\0\0\0\0\3far\4test\0\0\1\0\1' | busybox nc -w 2 127.0.0.1 53 | busybox md5sum

for name in main upstream; do
	kill "$(cat $name.pid)"
	until grep -q 'exiting on receipt' $name.log; do sleep 0.2; done
done
