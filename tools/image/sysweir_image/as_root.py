# SPDX-License-Identifier: MIT
"""The steps of root.py that must share one fakeroot: owners, then signatures, then mke2fs."""

import json
import os
import subprocess
import sys

FILES_AT_ONCE = 500


def main() -> int:
    plan = json.load(sys.stdin)
    for path, mode, uid, gid, capabilities in plan["entries"]:
        os.lchown(path, uid, gid)
        if not os.path.islink(path):
            os.chmod(path, mode)
        if capabilities:
            os.setxattr(path, "security.capability", bytes.fromhex(capabilities))
        os.utime(path, (plan["time"], plan["time"]), follow_symlinks=False)
    code = plan["code"]
    signings = [
        plan["sign"] + code[i : i + FILES_AT_ONCE] for i in range(0, len(code), FILES_AT_ONCE)
    ]
    return any(subprocess.call(command) for command in (*signings, plan["pack"]))


if __name__ == "__main__":
    sys.exit(main())
