"""What every command says of itself."""

import pytest

from support.tools import CC, IMAGE, RUN, SYSEMBED, TOP, call

SUBCOMMANDS = {
    SYSEMBED: "extract inject export diff embed sign inspect why explain".split(),
    IMAGE: ["build", "diff"],
}
COMMANDS = pytest.mark.parametrize("command", [CC, IMAGE, RUN, SYSEMBED], ids=lambda c: c.name)


@COMMANDS
def test_help_has_examples(command):
    for words in ([], *([name] for name in SUBCOMMANDS.get(command, ()))):
        examples = call(command, *words, "--help").stdout.lower().partition("example")[2]
        assert " ".join([command.name, *words]) in examples


@COMMANDS
def test_version(command):
    version = (TOP / "VERSION").read_text()
    assert call(command, "--version").stdout.endswith(f"{command.name} {version}")
