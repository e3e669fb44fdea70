# SPDX-License-Identifier: MIT
"""Signs the tree's code, and packs it into an ext4 image that depends on nothing else."""

import hashlib
import json
import re
import sys
import uuid
from pathlib import Path

from .host import EPOCH, ImageError, Installation, run
from .tree import Tree

_BLOCK, _MEBIBYTE = 4096, 1 << 20
_SPARE = 64 * _MEBIBYTE
_FIXED_TIME = {"E2FSPROGS_FAKE_TIME": str(EPOCH)}


def write_disk(tree: Tree, key: Path, size: int | None, here: Installation, disk: Path) -> None:
    files = tree.regular_files()
    content = sum(tree.on_host(path).stat().st_size for path in files) + _BLOCK * len(tree.entries)
    size = size or (content * 5 // 4 + _SPARE) // _MEBIBYTE * _MEBIBYTE
    # Scripts too: IMA appraises whatever is exec'ed.
    code = [path for path in files if tree.entries[path].mode & 0o111 or tree.is_elf(path)]
    digest = hashlib.sha256()
    for path in files:
        digest.update(tree.on_host(path).read_bytes())
    identity = str(uuid.UUID(bytes=digest.digest()[:16], version=4))

    mke2fs = ["mke2fs", "-q", "-t", "ext4", "-b", str(_BLOCK), "-I", "256", "-L", "sysweir"]
    mke2fs += ["-N", str(2 * len(tree.entries) + size // (4 * _BLOCK)), "-U", identity]
    mke2fs += ["-E", f"hash_seed={identity},root_owner=0:0", "-d", str(tree.root)]
    plan = {
        "time": EPOCH,
        "entries": [
            (str(tree.on_host(path)), e.mode, e.uid, e.gid, e.capabilities.hex())
            for path, e in tree.entries.items()
        ],
        "sign": [str(here.sysembed), "sign", "--key", str(key)],
        "code": [str(tree.on_host(path)) for path in code],
        "pack": [*mke2fs, str(disk), f"{size // 1024}k"],
    }
    script = Path(__file__).with_name("as_root.py")
    try:
        run("fakeroot", sys.executable, "-I", script, stdin=json.dumps(plan), variables=_FIXED_TIME)
    except ImageError as error:
        if "Could not allocate" not in str(error) and "too small" not in str(error):
            raise
        raise ImageError(f"the files take {content // _MEBIBYTE}M: give a larger 'size'") from None
    _forget_times(disk)


def _forget_times(disk: Path) -> None:
    """mke2fs copies the change and access times, which no call can set beforehand."""
    header = run("dumpe2fs", "-h", disk)
    counts = dict(re.findall(r"(?m)^(Inode count|Free inodes|First inode): *(\d+)", header))
    used = range(
        int(counts["First inode"]), int(counts["Inode count"]) - int(counts["Free inodes"]) + 1
    )
    script = "".join(
        f"sif <{n}> {field} @{EPOCH}\n" for n in (2, *used) for field in ("atime", "ctime")
    )
    run("debugfs", "-w", "-f", "-", disk, stdin=script, variables=_FIXED_TIME)
