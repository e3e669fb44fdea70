# SPDX-License-Identifier: MIT
"""This machine."""

import os
from pathlib import Path


def host_architecture() -> str:
    return os.uname().machine


def cache_directory() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SYSWEIR_CACHE") or user_cache / "sysweir").absolute()
