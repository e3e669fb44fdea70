#!/usr/bin/env bash
# Install the commands that are written in Python.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

modules=$build/lib/sysweir/python
rm -rf "$modules"
mkdir -p "$modules" "$build/bin"
cp "$top/VERSION" "$build/lib/sysweir/"
cp -r "$top/tools/common/sysweir_common" "$modules/"

# add_command NAME SOURCE MODULE
add_command() {
	cp -r "$top/tools/$2" "$modules/"
	sed "s/@MODULE@/$3/" "$top/tools/launcher.py.in" >"$build/bin/$1"
	chmod +x "$build/bin/$1"
}
add_command sysweir-cc cc/sysweir_cc.py sysweir_cc
cp "$build/bin/sysweir-cc" "$build/bin/sysweir-c++"
add_command sysweir-run run/sysweir_run sysweir_run.cli
add_command sysweir-image image/sysweir_image sysweir_image.cli
/usr/bin/python3 -m compileall -q "$modules"
