#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Measures cost and tightness. `make bench` builds what this needs."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools/run"))

try:
    from sysweir_bench.cli import main
except ModuleNotFoundError as error:
    sys.exit(f"error: Python has no module '{error.name}': 'make bench' installs it")

if __name__ == "__main__":
    sys.exit(main())
