"""Runs a program under runc."""

import json
import re

from .stock import write_json
from .tools import call


def run_container(program, profile, directory, *, no_new_privileges, status=0):
    """On this machine's own files, read-only, with no network."""
    call("runc", "spec", "--bundle", directory)
    config = json.loads((directory / "config.json").read_text())
    del config["process"]["rlimits"], config["linux"]["resources"]
    (directory / "rootfs").mkdir()
    config["mounts"] = [
        *(mount for mount in config["mounts"] if mount["type"] != "cgroup"),
        *(
            {"destination": path, "source": path, "options": ["rbind", "ro"]}
            for path in ("/usr", "/lib", "/lib64", str(program))
        ),
    ]
    config["process"] |= {
        "terminal": False,
        "args": [str(program)],
        "noNewPrivileges": no_new_privileges,
        "user": {"uid": 1000, "gid": 1000},
    }
    config["linux"]["seccomp"] = profile
    write_json(directory / "config.json", config)
    name = re.sub(r"\W", "", directory.name)
    command = ("runc", "--root", directory / "state", "run", "--bundle", directory, name)
    return call(*command, status=status, timeout=60).stdout
