# SPDX-License-Identifier: MIT
"""The command line, and the relay between the guest and the caller."""

import argparse
import contextlib
import math
import os
import pwd
import re
import shutil
import signal
import sys
import threading
import time
from pathlib import Path
from typing import NoReturn

from .channel import Frame
from .job import Job, RunnerError
from .kernel_log import KernelLog
from .kvm import accelerate
from .qemu import ARCHITECTURES, Guest, Machine, boot, host_architecture

TIMED_OUT = 124
RUNNER_FAILED = 125
SIGNALLED = 128
BOOT_SECONDS = 120
MAX_CPUS = 8

DESCRIPTION = """\
Boot the Sysweir kernel under QEMU and run PROGRAM as if it were local. The guest
sees this machine's files at the same paths, copy-on-write, and has loopback for
its only network. Violations appear on stderr."""

EPILOG = """\
exit status: the program's; 128+N after signal N (159 is a violation); 124 after
a time-out; 125 if the runner failed; 126 or 127 if PROGRAM could not be run.

examples:
  sysweir-run ./hello
  sysweir-run --rw out --timeout 60 -- ./tool -o out/result < input
  sysweir-run --append sysweir.permissive=1 --log kernel.log ./daemon"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RunnerError(f"{message} (see --help)")


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError
    return float(text)


def size(text: str) -> str:
    if not re.fullmatch(r"[1-9][0-9]*[MGmg]?", text):
        raise ValueError
    return text


def parse_arguments(lib: Path) -> argparse.Namespace:
    parser = Parser(
        prog="sysweir-run",
        usage="%(prog)s [OPTION...] [--] PROGRAM [ARG...]",
        description=DESCRIPTION,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--version", action="version", version=f"%(prog)s {(lib / 'VERSION').read_text().strip()}")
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
    add("--kernel", type=Path, metavar="FILE", help="boot this kernel image instead")
    add("--user", metavar="NAME", help="run as this user of this machine (default: root)")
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
    if not options.args:
        parser.error("name a program to run")
    if options.kernel and not options.kernel.is_file():
        parser.error(f"--kernel: '{options.kernel}' is not a file")
    return options


def architecture_of(program: str) -> str:
    """A script, or a program that is not there, is the host's kind."""
    with contextlib.suppress(OSError), open(shutil.which(program) or program, "rb") as file:
        header = file.read(20)
        machine = int.from_bytes(header[18:], "little")
        for name, arch in ARCHITECTURES.items():
            if header.startswith(b"\x7fELF") and machine == arch.elf_machine:
                return name
    return host_architecture()


def make_job(options: argparse.Namespace, machine: Machine) -> Job:
    environment = dict(os.environ)
    ids = []
    if options.user is not None:
        try:
            user = pwd.getpwnam(options.user)
        except KeyError:
            raise RunnerError(f"--user: there is no user '{options.user}'") from None
        ids = [user.pw_uid, user.pw_gid, *os.getgrouplist(user.pw_name, user.pw_gid)]
        environment.update(HOME=user.pw_dir, USER=user.pw_name, LOGNAME=user.pw_name)

    tools = None
    if machine.arch != host_architecture():
        tools = machine.files / "tools"
        if not tools.is_dir():
            raise RunnerError(
                f"the {machine.arch} guest has no shell: run 'make ARCH={machine.arch}'"
            )
        environment.update(PATH="/usr/bin", SHELL="/bin/sh")

    for path in options.rw:
        if not path.is_dir() or path.resolve() == Path("/"):
            raise RunnerError(f"--rw: '{path}' is not a directory below the root")
    writable = sorted({path.resolve() for path in options.rw})
    return Job(options.args, os.getcwd(), environment, writable, ids, tools)


def relay(guest: Guest, log: KernelLog, deadline: float | None) -> int:
    boot_deadline = time.monotonic() + BOOT_SECONDS
    waiting_until: float | None = min(boot_deadline, deadline or boot_deadline)
    streams = {Frame.STDOUT: sys.stdout, Frame.STDERR: sys.stderr}
    while True:
        try:
            kind, data = guest.channel.receive(waiting_until)
        except TimeoutError:
            if waiting_until != deadline:
                raise RunnerError(f"the guest did not boot in {BOOT_SECONDS} seconds") from None
            print("sysweir-run: timed out", file=sys.stderr)
            return TIMED_OUT
        except ConnectionResetError:
            console = guest.console.read_bytes()
            log.keep(console)
            tail = "\n".join(console.decode(errors="replace").splitlines()[-30:])
            raise RunnerError(f"the guest stopped before the program had ended\n{tail}") from None

        if kind in streams:
            streams[kind].buffer.write(data)
            streams[kind].buffer.flush()
        elif kind is Frame.LOG:
            log.add(data)
        elif kind is Frame.READY:
            waiting_until = deadline
            threading.Thread(target=guest.channel.feed, args=[0], daemon=True).start()
        elif kind is Frame.FAILURE:
            raise RunnerError(f"in the guest: {data.decode(errors='replace')}")
        else:
            return data[0]


def run(lib: Path) -> int:
    options = parse_arguments(lib)
    arch = options.arch or architecture_of(options.args[0])
    machine = Machine(
        arch,
        lib / arch,
        options.smp,
        options.memory,
        " ".join(options.append),
        options.count_instructions,
        options.kernel,
    )
    job = make_job(options, machine)
    with contextlib.ExitStack() as stack:
        copy = stack.enter_context(options.log.open("wb")) if options.log else None
        log = KernelLog(copy, lib.parent.parent / "bin/sysembed", options.args)
        machine = accelerate(machine)
        deadline = options.timeout and time.monotonic() + options.timeout
        status = relay(stack.enter_context(boot(machine, job)), log, deadline)
    return status


def main(lib: str) -> int:
    # Through an exception, so that the guest and its files are cleaned up.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(SIGNALLED + received))
    try:
        return run(Path(lib))
    except BrokenPipeError:
        os._exit(SIGNALLED + signal.SIGPIPE)
    except (RunnerError, OSError) as error:
        print(f"sysweir-run: error: {error}", file=sys.stderr)
        return RUNNER_FAILED
