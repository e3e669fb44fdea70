"""Runs each GoogleTest test of this folder."""

import re
from pathlib import Path

import pytest

from support.tools import BUILD, call

NAMES = [
    ".".join(name)
    for source in sorted(Path(__file__).parent.glob("*.cpp"))
    for name in re.findall(r"^TEST\((\w+), (\w+)\)", source.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize("name", NAMES)
def test_unit(name):
    result = call(BUILD / "obj/host/tests/unit/sysweir-unit-tests", f"--gtest_filter={name}")
    assert "[  PASSED  ] 1 test." in result.stdout
