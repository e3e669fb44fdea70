#!/bin/sh
# A parallel build with depfiles, response files and a failure, and then what an edit needs of it.
cat >build.ninja <<-'END'
	rule compile
	  command = sort $in header >$out && echo "$out: header" >$out.d
	  depfile = $out.d
	  deps = gcc
	rule link
	  command = xargs cat <$out.rsp >$out
	  rspfile = $out.rsp
	  rspfile_content = $in
	rule fail
	  command = false
	build broken: fail
END
for number in $(seq 1 12); do
	seq "$number" 40 >"$number.in"
	echo "build $number.o: compile $number.in" >>build.ninja
done
echo "build program: link $(seq 1 12 | sed 's/$/.o/')" | tr '\n' ' ' >>build.ninja
printf '\ndefault program\n' >>build.ninja
echo first >header

ninja -j 4 | wc -l
ninja
sleep 1
echo second >header
ninja -j 4 | tail -n 1
busybox md5sum program
ninja broken || echo "status $?"
ninja -t deps 1.o | tail -n 2
ninja -t recompact
ninja -t clean
