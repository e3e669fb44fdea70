#!/bin/sh
# Under systemd, each service starts, serves, reloads, serves again and stops.
page() { [ "$(curl -s --max-time 20 "127.0.0.1:$1")" = hello ]; }
name() { host a.test 127.0.0.1 | grep -q 192.0.2.1; }
clock() { chronyc tracking | grep -q 'Stratum *: 7'; }
query() { [ "$(cd / && su postgres -c "psql -Atc 'do \$\$ begin end \$\$' -c 'select 6 * 7'" | tail -n 1)" = 42 ]; }
login() { [ "$(ssh -o StrictHostKeyChecking=no -o BatchMode=yes 127.0.0.1 id -un 2>/dev/null)" = root ]; }
job() { [ -e /run/job ]; }

patiently() {
	for _ in $(seq 40); do
		"$@" && return
		sleep 2
	done
	return 1
}

try() {
	unit=$1
	shift
	if systemctl start "$unit" && patiently "$@" &&
		mode=$(sed -n 's/^Seccomp:.//p' "/proc/$(systemctl show -P MainPID "$unit")/status") &&
		systemctl try-reload-or-restart "$unit" && patiently "$@" &&
		systemctl stop "$unit" && ! systemctl -q is-failed "$unit"; then
		echo "$unit works, with seccomp $mode"
	else
		journalctl --no-pager -n 12 -u "$unit"
	fi
}

echo '* * * * * root touch /run/job' >/etc/cron.d/own
systemctl start cron
ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
cp /root/.ssh/id_ed25519.pub /root/.ssh/authorized_keys

try haproxy page 8080
try lighttpd page 80
try dnsmasq name
try chrony clock
try web page 8000
try postgresql@15-main query
try ssh login
try cron job

# What would start under a unit's drop-in.
mkdir /run/systemd/system/shell.service.d
cp /etc/systemd/system/lighttpd.service.d/sysweir.conf /run/systemd/system/shell.service.d
printf '[Service]\nType=oneshot\nExecStart=/bin/sh -c true\n' >/run/systemd/system/shell.service
systemctl start shell 2>/dev/null
echo "a shell in a service: $(systemctl show -P ExecMainStatus shell)"
