# SPDX-License-Identifier: MIT
"""Signs the tree's code, and packs it into a read-only ext4 image with its dm-verity tree."""

import hashlib
import json
import re
import struct
import sys
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .host import EPOCH, Installation, run
from .tree import Tree

BLOCK, MEBIBYTE = 4096, 1 << 20
FIXED_TIME = {"E2FSPROGS_FAKE_TIME": str(EPOCH)}


@dataclass(frozen=True)
class Root:
    file: Path
    #: The file system's, which its contents decide.
    identity: uuid.UUID
    blocks: int
    hash: str
    salt: str

    def for_initrd(self) -> bytes:
        """As struct root in guest/disk.h."""
        fields = (self.identity.bytes, self.blocks, self.hash.encode(), self.salt.encode())
        return struct.pack("<16sQ65s65s", *fields)


def space_for(tree: Tree, paths: Iterable[str]) -> int:
    """Each may take a block for its end, one for its signatures, and an inode."""
    return sum(tree.on_host(path).lstat().st_size + 2 * BLOCK + 512 for path in paths)


def write_root(tree: Tree, key: Path, here: Installation, disk: Path) -> Root:
    files = tree.regular_files()
    blocks = (space_for(tree, tree.entries) * 21 // 20 + 4 * MEBIBYTE) // BLOCK
    # Scripts too: IMA appraises whatever is exec'ed.
    code = [path for path in files if tree.entries[path].mode & 0o111 or tree.is_elf(path)]
    digest = hashlib.sha256()
    for path in files:
        digest.update(tree.on_host(path).read_bytes())
    identity = uuid.UUID(bytes=digest.digest()[:16], version=4)

    mke2fs = ["mke2fs", "-q", "-t", "ext4", "-b", str(BLOCK), "-I", "256", "-L", "sysweir"]
    mke2fs += ["-N", str(len(tree.entries) + 64), "-U", str(identity), "-m", "0"]
    mke2fs += ["-O", "^has_journal,^resize_inode"]
    mke2fs += ["-E", f"hash_seed={identity},root_owner=0:0", "-d", str(tree.root)]
    plan = {
        "time": EPOCH,
        "entries": [
            (str(tree.on_host(path)), e.mode, e.uid, e.gid, e.capabilities.hex())
            for path, e in tree.entries.items()
        ],
        "sign": [str(here.sysembed), "sign", "--key", str(key)],
        "code": [str(tree.on_host(path)) for path in code],
        "pack": [*mke2fs, str(disk), str(blocks)],
    }
    script = Path(__file__).with_name("as_root.py")
    run("fakeroot", sys.executable, "-I", script, stdin=json.dumps(plan), variables=FIXED_TIME)
    _forget_times(disk)

    salt = digest.hexdigest()
    layout = ("--no-superblock", f"--data-blocks={blocks}", f"--hash-offset={blocks * BLOCK}")
    said = run("veritysetup", "format", *layout, "--hash=sha256", f"--salt={salt}", disk, disk)
    return Root(disk, identity, blocks, said.partition("Root hash:")[2].split()[0], salt)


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
    run("debugfs", "-w", "-f", "-", disk, stdin=script, variables=FIXED_TIME)
