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
import socket
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from .channel import Frame
from .host import host_architecture
from .image import DEBUG, KERNEL, SHELL, Image
from .job import Job, RunnerError
from .kernel_log import KernelLog
from .kvm import accelerate
from .qemu import ARCHITECTURES, Guest, Machine, boot

TIMED_OUT = 124
RUNNER_FAILED = 125
SIGNALLED = 128
BOOT_SECONDS = 120
MAX_CPUS = 8

DESCRIPTION = """\
Boot the Sysweir kernel under QEMU and run PROGRAM as if it were local. The guest
sees this machine's files at the same paths, copy-on-write, and has loopback for
its only network. Violations appear on stderr.

With --image it boots that image instead, and PROGRAM is the image's own. Without
one you get its shell. Changes to the disk are not kept."""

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
    if not 0 < float(text) < math.inf:
        raise ValueError
    return float(text)


def size(text: str) -> str:
    if not re.fullmatch(r"[1-9][0-9]*[MGmg]?", text):
        raise ValueError
    return text


def ports(text: str) -> tuple[int, int]:
    ours, _, theirs = text.partition(":")
    if not all(0 < int(port) < 1 << 16 for port in (ours, theirs or ours)):
        raise ValueError
    return int(ours), int(theirs or ours)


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
    add("--image", type=Path, metavar="DIR", help="boot this output of sysweir-image")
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


def make_image_job(options: argparse.Namespace, image: Image) -> Job:
    name = options.user or "root"
    if name not in image.users:
        raise RunnerError(f"--user: the image has no user '{name}'")
    user = image.users[name]
    environment, terminal = user.environment(name), None
    if not options.args and not image.has_shell:
        print(
            "sysweir-run: the image has no shell, and runs until you press Ctrl-C", file=sys.stderr
        )
    elif not options.args and os.isatty(0):
        environment["TERM"], terminal = os.environ.get("TERM", "vt100"), shutil.get_terminal_size()
    args = options.args or [SHELL] * image.has_shell
    return Job(args, "/", environment, ids=[user.uid, user.gid], terminal=terminal)


def require_free(port: int) -> None:
    """QEMU would not say why it cannot have it."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise RunnerError(f"--forward: port {port}: {os.strerror(error.errno or 0)}") from None


@contextlib.contextmanager
def raw_terminal() -> Iterator[None]:
    """Every key goes to the guest's own terminal, Ctrl-C too."""
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)


def relay(guest: Guest, log: KernelLog, deadline: float | None, ready: Callable[[], object]) -> int:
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
            ready()
            threading.Thread(target=guest.channel.feed, args=[0], daemon=True).start()
        elif kind is Frame.FAILURE:
            raise RunnerError(f"in the guest: {data.decode(errors='replace')}")
        else:
            return data[0]


def run(lib: Path) -> int:
    options = parse_arguments(lib)
    image = Image.load(options.image) if options.image else None
    arch = image.arch if image else options.arch or architecture_of(options.args[0])
    if arch not in ARCHITECTURES or options.arch not in (None, arch):
        raise RunnerError(f"the image is for {arch}")
    for port, _ in options.forward:
        require_free(port)
    machine = Machine(
        arch,
        lib / arch,
        options.smp,
        options.memory,
        " ".join(options.append),
        options.count_instructions,
        options.kernel or (image.directory / KERNEL if image else None),
        image=image.directory if image else None,
        forwards=tuple(options.forward),
    )
    job = make_image_job(options, image) if image else make_job(options, machine)
    with contextlib.ExitStack() as stack:
        copy = stack.enter_context(options.log.open("wb")) if options.log else None
        log = KernelLog(
            copy,
            lib.parent.parent / "bin/sysembed",
            options.args,
            image.directory / DEBUG if image else None,
        )
        machine = accelerate(machine)
        deadline = options.timeout and time.monotonic() + options.timeout
        guest = stack.enter_context(boot(machine, job))
        status = relay(
            guest, log, deadline, lambda: job.terminal and stack.enter_context(raw_terminal())
        )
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
