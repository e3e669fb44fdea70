"""next.py ELF: the policy's transitions, in a form for FileCheck."""

import json
import subprocess
import sys

policy = json.loads(subprocess.check_output(["sysembed", "inspect", "--json", sys.argv[1]]))
for name, after in policy["transitions"].items():
    print(f"[{name}:", *after, end="]\n")
