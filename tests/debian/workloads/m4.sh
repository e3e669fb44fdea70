#!/bin/sh
# Diversions large enough for files, frozen state, temporary names and a command.
seq 200000 >big
cat >input <<'END'
define(count, [ifelse($1, 0, , [$1 count(decr($1))])])count(5)
divert(1)undivert([big])divert(0)len(mkstemp([tmpXXXXXX]))
esyscmd([echo child])sysval
END
echo 'changequote([,])dnl' >quotes
m4 -F frozen quotes
m4 -R frozen input | sha256sum
m4 -R frozen input | head -n 3
