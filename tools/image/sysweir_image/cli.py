# SPDX-License-Identifier: MIT
"""The command line."""

import argparse
import os
import sys
from pathlib import Path

from sysweir_common.architectures import ARCHITECTURES
from sysweir_common.command import add_version, describe, exit_on_signals, printable
from sysweir_common.firmware import enrolled_variables
from sysweir_common.image import CERTIFICATE, Image
from sysweir_common.job import RunnerError
from sysweir_common.streams import fill_closed

from .build import build_image
from .diff import changes, read_report, widenings
from .explain import explain
from .host import ImageError, Installation
from .spec import read_spec

DONE, NEGATIVE, FAILED = 0, 1, 2

EPILOG = """\
exit status: 0 done; 1 if NEW allows more, or a violation is left unexplained; 2 for a failure.

examples:
  sysweir-image build appliance.toml -o image
  sysweir-run --image image wget -q -O - http://localhost/
  sysweir-image diff released/report.json image"""

BUILD_EPILOG = """\
exit status: 0 done; 2 for bad usage, a bad spec or a failed build.

a spec (docs/images.md has every key):
  packages = ["busybox", "redis"]
  [services.redis]
  command = ["redis-server"]

examples:
  sysweir-image build appliance.toml -o image
  sysweir-image build appliance.toml -o board --arch aarch64 --key release.pem"""

DIFF_EPILOG = """\
exit status: 0 if NEW allows nothing more; 1 if it does; 2 for a failure.

examples:
  sysweir-image diff old new
  sysweir-image diff released/report.json image"""

EXPLAIN_EPILOG = """\
exit status: 0 done; 1 if a violation is of no given image, or the log has none;
2 for a failure.

examples:
  ssh device cat /var/log/violations | sysweir-image explain - release-7 release-8"""

ENROLL_EPILOG = """\
exit status: 0 done; 2 for a failure.

examples:
  sysweir-image enroll image -o variables.fd"""


def parse_arguments(lib: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="sysweir-image",
        description="Build a bootable system in which every program is confined and signed.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_version(parser, parser.prog, lib)
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, job: str, epilog: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name,
            help=job,
            description=f"{job.capitalize()}.",
            epilog=epilog,
            formatter_class=parser.formatter_class,
        )
        add_version(command, parser.prog, lib)
        return command

    add = add_command("build", "make an image from a spec", BUILD_EPILOG).add_argument
    add("spec", type=Path, metavar="SPEC.toml", help="what goes into the image")
    add(
        "-o",
        dest="output",
        type=Path,
        required=True,
        metavar="DIR",
        help="replaced whole, or not at all",
    )
    add("--arch", choices=ARCHITECTURES, help="in place of the spec's")
    add(
        "--key",
        type=Path,
        metavar="FILE",
        help="sign with this RSA key (default: the spec's, or your own)",
    )

    add = add_command("diff", "say what an update changes, and allows", DIFF_EPILOG).add_argument
    add("old", type=Path, metavar="OLD", help="an image's directory, or its report.json")
    add("new", type=Path, metavar="NEW", help="the same, of the update")

    add = add_command("explain", "explain a device's violations", EXPLAIN_EPILOG).add_argument
    add("log", metavar="LOG", help="its /var/log/violations, or - for stdin")
    add("images", type=Path, nargs="+", metavar="DIR", help="each image that it has run")

    add = add_command("enroll", "let a virtual machine trust an image", ENROLL_EPILOG).add_argument
    add("image", type=Path, metavar="DIR", help="the image")
    add("-o", dest="output", type=Path, required=True, metavar="FILE", help="new UEFI variables")
    return parser.parse_args()


def enroll(directory: Path, output: Path) -> None:
    variables = enrolled_variables(
        Image.load(directory).arch, (directory / CERTIFICATE).read_bytes()
    )
    with output.open("xb") as file:
        file.write(variables)


def diff(old_image: Path, new_image: Path) -> int:
    old, new = read_report(old_image), read_report(new_image)
    found = list(widenings(old, new))
    for path, how in (*changes(old, new), *found):
        print(printable(f"{path} {how}"), flush=True)
    if not found:
        print("No program may do more.", flush=True)
    return NEGATIVE if found else DONE


def main(lib: str) -> int:
    fill_closed()
    exit_on_signals()
    # Packages' directories are made with it, and go into the image.
    os.umask(0o022)
    here = Installation(Path(lib))
    options = parse_arguments(here.lib)
    try:
        if options.command == "diff":
            return diff(options.old, options.new)
        if options.command == "explain":
            with open(0 if options.log == "-" else options.log, "rb") as log:
                return DONE if explain(log, options.images, here) else NEGATIVE
        if options.command == "enroll":
            enroll(options.image, options.output)
            return DONE
        build_image(read_spec(options.spec, options.arch, here), options.key, options.output, here)
        return DONE
    # pathlib reports a loop of links as a RuntimeError.
    except (ImageError, RunnerError, OSError, RuntimeError) as error:
        cause = describe(error).removeprefix("--image: ")
        print(f"sysweir-image: error: {cause}", file=sys.stderr)
        # Or Python would try again, as it ends, what the standard output has refused.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return FAILED
