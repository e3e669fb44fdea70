# SPDX-License-Identifier: MIT
"""An image's kernel, and the command line without which root could get round IMA."""

import json
import re
import shutil
from pathlib import Path

from sysweir_common.host import cache_directory

from .host import ImageError, Installation, run
from .source import Provenance
from .spec import Spec
from .text import read_text

DEBIAN_SOURCE = Path("/usr/src/linux-source-6.12.tar.xz")

HARDENING = (
    # Each would let root change a file's bytes after IMA has checked them. Only the
    # selftests need the last.
    "bdev_allow_write_mounted=0",
    "sysweir.pin_root=1",
    "initcall_blacklist=loop_init,init_v9fs,pkcs8_key_init",
    # And this, a process's code.
    "proc_mem.force_override=never",
    "ima_appraise=enforce",
    # Probes would show root the kernel's memory, and the keys of cfi with it.
    "lockdown=confidentiality",
)
_NEEDED = (
    "SYSWEIR IMA IMA_APPRAISE EVM INTEGRITY_ASYMMETRIC_KEYS KALLSYMS BLK_DEV_INITRD EXT4_FS "
    "BLK_DEV_DM DM_VERITY"
)
_FORBIDDEN = "DEVMEM IMA_WRITE_POLICY INTEGRITY_TRUSTED_KEYRING"


def command_line(spec: Spec) -> str:
    """A spec's word has the last say, but lockdown can only rise, so there ours must go."""
    names_lockdown = any(word.startswith("lockdown=") for word in spec.cmdline.split())
    ours = [word for word in HARDENING if not (names_lockdown and word.startswith("lockdown="))]
    return " ".join((*ours, spec.cmdline)).strip()


def is_custom(spec: Spec) -> bool:
    return bool(spec.kernel_config or spec.kernel_source)


def _fragment(spec: Spec) -> list[str]:
    text = read_text(spec.kernel_config) if spec.kernel_config else ""
    return [line.strip() for line in text.splitlines()]


def check_kernel(spec: Spec) -> None:
    if is_custom(spec) and not (spec.kernel_source or DEBIAN_SOURCE.exists()):
        raise ImageError(
            "a kernel of your own needs Debian's linux-source-6.12, or [kernel] source"
        )
    for number, line in enumerate(_fragment(spec), 1):
        match = re.fullmatch(r"CONFIG_(\w+)=(.*)|# CONFIG_(\w+) is not set", line)
        place = f"{spec.kernel_config}:{number}"
        if not match and line and not line.startswith("#"):
            raise ImageError(f"{place}: must be like CONFIG_NAME=y")
        if match and re.fullmatch(r"[YNM]|\s.*", match[2] or ""):
            raise ImageError(f"{place}: write y or n in lower case, and no space after the =")
        if (
            match
            and (match[1] or match[3])
            in (_NEEDED if match[2] in (None, "n") else _FORBIDDEN).split()
        ):
            raise ImageError(f"{place}: with '{line}' the image could not enforce its signatures")
        if match and match[2] == "m":
            raise ImageError(f"{place}: an image has no modules, so use =y")


def write_kernel(spec: Spec, here: Installation, kernel: Path, work: Path) -> Provenance:
    built = here.lib / spec.arch / "kernel"
    if is_custom(spec):
        built, fragment = work / "kernel", work / "kernel-fragment"
        fragment.write_text("".join(f"{line}\n" for line in _fragment(spec)), "utf-8")
        run(
            *(here.sources / "scripts/kernel.sh", spec.arch, built, fragment),
            variables={"SYSWEIR_LINUX": str(spec.kernel_source or DEBIAN_SOURCE)},
            log=cache_directory() / "kernel.log",
        )
    shutil.copyfile(built, kernel)
    provenance: Provenance = json.loads(built.with_name("kernel.json").read_text())
    return provenance
