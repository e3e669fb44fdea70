#!/bin/sh
# Jobs, traps, redirections, the user database, and children that inherit the filter.
exec bash -eu <<'END'
set -m
trap 'echo trapped' USR1
kill -USR1 $$
coproc { read -r line; echo "got $line"; }
echo hello >&"${COPROC[1]}"
wait
sleep 5 &
kill %%
wait 2>/dev/null
mapfile -t lines < <(seq 5 | sort -r)
echo "${lines[*]}" ~root /etc/passw* >file
cat file - <<<"$(ulimit -n 64; ulimit -n; umask)"
read -rt 0.1 -u 3 3< <(sleep 1) || echo "timed out"
{ time [[ -w file && file -nt /etc ]]; } 2>/dev/null
(exec 3<>/dev/tcp/localhost/9) 2>/dev/null || echo refused
cd -P / && printf '%(%Y)T\n' 0 && compgen -u | sort | head -n 1
END
