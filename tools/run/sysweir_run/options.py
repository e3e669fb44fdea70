# SPDX-License-Identifier: MIT
"""The command line."""

import argparse
import contextlib
import math
import re
from pathlib import Path
from typing import NoReturn

from sysweir_common.architectures import ARCHITECTURES
from sysweir_common.command import add_version
from sysweir_common.job import RunnerError

MAX_CPUS = 8

DESCRIPTION = """\
Boot the Sysweir kernel under QEMU and run PROGRAM as if it were local. The guest
sees this machine's files at the same paths, copy-on-write, and has loopback for
its only network. Violations appear on stderr.

With --image it boots that image instead, and PROGRAM is the image's own. Without
one you get its shell. Changes to the disk are kept only with --keep."""

EPILOG = """\
exit status: the program's; 128+N after signal N (159 is a violation); 124 after
a time-out; 125 if the runner failed; 126 or 127 if PROGRAM could not be run.

examples:
  sysweir-run ./hello
  sysweir-run --rw out --timeout 60 -- ./tool -o out/result < input
  sysweir-run --append sysweir.permissive=1 --log kernel.log ./daemon
  sysweir-run --image build/image --forward 8080:80"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RunnerError(f"{message} (see --help)")


def seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")


def size(text: str) -> str:
    if not re.fullmatch(r"[1-9][0-9]*[MGmg]?", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a size like 512M or 2G")
    return text


def ports(text: str) -> tuple[int, int]:
    ours, _, theirs = text.partition(":")
    with contextlib.suppress(ValueError):
        if all(0 < int(port) < 1 << 16 for port in (ours, theirs or ours)):
            return int(ours), int(theirs or ours)
    raise argparse.ArgumentTypeError(f"'{text}' is not like 8080 or 8080:80, from 1 to 65535")


def parse_arguments(lib: Path) -> argparse.Namespace:
    parser = Parser(
        prog="sysweir-run",
        usage="%(prog)s [OPTION...] [--] PROGRAM [ARG...]",
        description=DESCRIPTION,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_version(parser, parser.prog, lib)
    add = parser.add_argument
    add("--arch", choices=ARCHITECTURES, help="the guest's architecture (default: PROGRAM's)")
    add(
        "--smp",
        type=int,
        choices=range(1, MAX_CPUS + 1),
        default=1,
        metavar="N",
        help="CPUs (default: 1)",
    )
    add("--memory", type=size, default="1G", metavar="SIZE", help="like 512M or 2G (default: 1G)")
    add("--timeout", type=seconds, metavar="SECONDS", help="give up after this long, boot included")
    add(
        "--rw",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="let writes under DIR reach this machine",
    )
    add(
        "--append",
        action="append",
        default=[],
        metavar="ARGS",
        help="add to the kernel's command line",
    )
    add("--image", type=Path, metavar="DIR", help="boot this output of sysweir-image")
    add("--firmware", action="store_true", help="boot the image through UEFI, with secure boot on")
    add("--keep", type=Path, metavar="FILE", help="keep its disk in FILE, from run to run")
    add(
        "--forward",
        type=ports,
        action="append",
        default=[],
        metavar="PORT[:GUEST]",
        help="lead this port of 127.0.0.1 to the guest",
    )
    add("--kernel", type=Path, metavar="FILE", help="boot this kernel image instead")
    add(
        "--user",
        metavar="NAME",
        help="run as this user of this machine, or of the image (default: root)",
    )
    add("--log", type=Path, metavar="FILE", help="keep the kernel's log")
    add(
        "--count-instructions",
        action="store_true",
        help="make one guest nanosecond one instruction",
    )
    add("args", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.args[:1] == ["--"]:
        del options.args[0]
    if not options.args and not options.image:
        parser.error("name a program to run")
    if options.image and options.rw:
        parser.error("--rw: an image does not see this machine's files")
    if not options.image and (options.firmware or options.keep):
        parser.error("--firmware and --keep are for an image: give --image")
    if options.firmware and (options.kernel or options.append):
        parser.error("--firmware: the kernel and its command line are signed, and cannot change")
    if options.keep and options.keep.exists() and not options.keep.is_file():
        parser.error(f"--keep: '{options.keep}' is not a file")
    if options.kernel and not options.kernel.is_file():
        parser.error(f"--kernel: '{options.kernel}' is not a file")
    return options
