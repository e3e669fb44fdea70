#!/bin/sh
# Editing with swap, undo and backup files, encodings, timers, and a job.
seq 2000 >text
cat >script <<'END'
set backup undofile undodir=. directory=. nomore
syntax on
edit text
%s/\d$/<&>/
global/5/delete
sort!
preserve
write
call append(0, 'é' .. expand('~root') .. system('echo child'))
write ++enc=euc-jp other
call timer_start(1, {-> writefile(['timer'], 'timer')})
call job_start(['sort', '-o', 'sorted', 'text'])
while !filereadable('sorted') || !filereadable('timer') | sleep 50m | endwhile
call mkdir('a/b', 'p') | call rename('timer', 'a/b/t') | call delete('a', 'rf')
quitall!
END
TERM=dumb vim -N -u NONE -i info --not-a-term -S script >/dev/null
sha256sum text text~ other
