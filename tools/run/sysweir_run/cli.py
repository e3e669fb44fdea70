# SPDX-License-Identifier: MIT
"""Turns the options into a machine and a job, and runs them."""

import argparse
import contextlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sysweir_common.architectures import ARCHITECTURES
from sysweir_common.command import SIGNALLED, describe, exit_on_signals
from sysweir_common.host import host_architecture
from sysweir_common.image import DEBUG, DISK, FILES, KERNEL, SHELL, WHOLE_DISK, Image
from sysweir_common.job import Job, RunnerError
from sysweir_common.streams import fill_closed

from .kernel_log import KernelLog
from .kvm import accelerate
from .options import parse_arguments
from .qemu import Machine, boot
from .relay import raw_terminal, relay

RUNNER_FAILED = 125
_SHUTDOWN_SECONDS = 30


def architecture_of(program: str) -> str:
    """A script, or a program that is not there, is the host's kind."""
    with contextlib.suppress(OSError), open(shutil.which(program) or program, "rb") as file:
        header = file.read(20)
        machine = int.from_bytes(header[18:], "little")
        for name, arch in ARCHITECTURES.items():
            if header.startswith(b"\x7fELF") and machine == arch.elf_machine:
                return name
    return host_architecture()


def make_job(options: argparse.Namespace, machine: Machine, closed: list[int]) -> Job:
    environment = dict(os.environ)
    ids = []
    if options.user is not None:
        try:
            user = pwd.getpwnam(options.user)
        except KeyError:
            raise RunnerError(
                f"--user: there is no user '{options.user}': 'getent passwd' lists them"
            ) from None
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
    return Job(options.args, os.getcwd(), environment, writable, ids, tools, closed=closed)


def make_image_job(options: argparse.Namespace, image: Image) -> Job:
    name = options.user or "root"
    if name not in image.users:
        raise RunnerError(
            f"--user: the image has no user '{name}': use one of {', '.join(image.users)}"
        )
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
        cause = os.strerror(error.errno or 0)
        raise RunnerError(f"--forward: port {port}: {cause}: give another, as PORT:GUEST") from None


def require_spare(log: Path, options: argparse.Namespace) -> None:
    """The log replaces the file of its name, which must be no program and no input."""
    if not log.is_file():
        return
    inputs = [*options.args, *filter(None, map(shutil.which, options.args[:1])), "/dev/stdin"]
    inputs += filter(None, (options.kernel, options.keep))
    inputs += [options.image / name for name in (*FILES, WHOLE_DISK)] if options.image else []
    with log.open("rb") as file:
        is_program = file.read(4).startswith((b"\x7fELF", b"#!"))
    if is_program or any(os.path.exists(path) and log.samefile(path) for path in inputs):
        what = "a program" if is_program else "an input"
        raise RunnerError(f"--log: '{log}' is {what}, which the log would replace: name a new file")


def copy_disk(original: Path, copy: Path) -> None:
    """Whole or not at all, and as closed to others as the original is."""
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        made = f"{scratch}/disk"
        command = ["cp", "--sparse=always", "--preserve=mode", "--", str(original), made]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise RunnerError(f"--keep: {done.stderr.strip()}")
        os.rename(made, copy)


def choose_disk(options: argparse.Namespace, image: Image) -> Path:
    whole = image.directory / WHOLE_DISK
    if (options.firmware or options.keep) and not whole.exists():
        raise RunnerError(f"'{options.image}' has no {WHOLE_DISK}: build the image again")
    if options.keep and options.keep.parent.samefile(image.directory):
        raise RunnerError("--keep: that would change the image: name a file outside it")
    if options.keep and options.keep.exists() and options.keep.samefile(whole):
        raise RunnerError(f"--keep: that is the image's own {WHOLE_DISK}: name another file")
    if options.firmware and options.forward and image.ipv4 not in ("dhcp", "10.0.2.15"):
        raise RunnerError('--forward: under --firmware the spec needs ipv4 = "dhcp" in [network]')
    if options.keep and not options.keep.exists():
        copy_disk(whole, options.keep)
    return options.keep or (whole if whole.exists() else image.directory / DISK)


def run(lib: Path, closed: list[int]) -> int:
    options = parse_arguments(lib)
    image = Image.load(options.image) if options.image else None
    arch = image.arch if image else options.arch or architecture_of(options.args[0])
    if arch not in ARCHITECTURES:
        raise RunnerError(f"there is no guest for {arch}: use {' or '.join(ARCHITECTURES)}")
    if options.arch not in (None, arch):
        raise RunnerError(f"the image is for {arch}: leave --arch out")
    disk = choose_disk(options, image) if image else None
    if options.log:
        require_spare(options.log, options)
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
        has_network=bool(image and image.ipv4),
        disk=disk,
        keeps_disk=bool(options.keep),
        firmware=options.firmware,
    )
    job = make_image_job(options, image) if image else make_job(options, machine, closed)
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
        # Unless it has hung, the guest is shutting down.
        if machine.keeps_disk:
            with contextlib.suppress(subprocess.TimeoutExpired):
                guest.process.wait(_SHUTDOWN_SECONDS)
    return status


def main(lib: str) -> int:
    closed = fill_closed()
    exit_on_signals()
    try:
        return run(Path(lib), closed)
    except BrokenPipeError:
        os._exit(SIGNALLED + signal.SIGPIPE)
    except (RunnerError, OSError) as error:
        print(f"sysweir-run: error: {describe(error)}", file=sys.stderr)
        return RUNNER_FAILED
