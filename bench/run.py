#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Measures cost and tightness. `make bench` builds what this needs."""

import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[1] / "tools"
sys.path[:0] = [str(TOOLS / "common"), str(TOOLS / "run")]

try:
    from sysweir_bench.cli import main
except ModuleNotFoundError as error:
    sys.exit(f"error: Python has no module '{error.name}': 'make bench' installs it")

if __name__ == "__main__":
    sys.exit(main())
