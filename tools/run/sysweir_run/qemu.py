# SPDX-License-Identifier: MIT
"""The virtual machine."""

import contextlib
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sysweir_common.architectures import ARCHITECTURES
from sysweir_common.firmware import enrolled_variables
from sysweir_common.image import CERTIFICATE, CMDLINE, INITRD
from sysweir_common.job import Job, RunnerError, cpio_archive

from .channel import Channel


@dataclass(frozen=True)
class Machine:
    arch: str
    #: Holds the kernel and the guest's first process.
    files: Path
    cpus: int = 1
    memory: str = "1G"
    append: str = ""
    count_instructions: bool = False
    #: In place of the one in files.
    kernel: Path | None = None
    kvm: bool = False
    #: An image's directory, whose disk stands in for the host's files.
    image: Path | None = None
    #: Ports of 127.0.0.1, each with the guest's that it leads to.
    forwards: tuple[tuple[int, int], ...] = ()
    has_network: bool = False
    #: The image's, and whether writes reach it.
    disk: Path | None = None
    keeps_disk: bool = False
    firmware: bool = False


@dataclass(frozen=True)
class Guest:
    channel: Channel
    #: What QEMU and the kernel's console said.
    console: Path
    process: subprocess.Popen[bytes]


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def _share(path: Path, tag: str, virtio: str, options: str = "") -> list[str]:
    return [
        *(
            "-fsdev",
            f"local,id={tag},path={_escaped(path)},security_model=none,multidevs=remap{options}",
        ),
        *("-device", f"virtio-9p-{virtio},fsdev={tag},mount_tag={tag}"),
    ]


def _disk(file: Path, is_kept: bool, virtio: str) -> list[str]:
    return [
        *(
            "-drive",
            f"file={_escaped(file)},if=none,id=disk,format=raw" + ",snapshot=on" * (not is_kept),
        ),
        *("-device", f"virtio-blk-{virtio},drive=disk"),
    ]


def _network(forwards: tuple[tuple[int, int], ...], virtio: str) -> list[str]:
    """The guest can answer, and reach nothing by itself."""
    ports = "".join(f",hostfwd=tcp:127.0.0.1:{ours}-:{theirs}" for ours, theirs in forwards)
    return [
        *("-netdev", f"user,id=net,restrict=on{ports}"),
        *("-device", f"virtio-net-{virtio},netdev=net" + ",romfile=" * (virtio == "pci")),
    ]


def _through_firmware(machine: Machine, image: Path, job: Job, scratch: Path) -> list[str]:
    """The initrd is signed, so the job comes by fw_cfg."""
    variables, file = scratch / "variables", scratch / "job"
    variables.write_bytes(enrolled_variables(machine.arch, (image / CERTIFICATE).read_bytes()))
    file.write_bytes(job.encode())
    smm = ("-machine", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on")
    return [
        *(smm if machine.arch == "x86_64" else ()),
        *(
            "-drive",
            f"if=pflash,format=raw,readonly=on,file={ARCHITECTURES[machine.arch].firmware}",
        ),
        *("-drive", f"if=pflash,format=raw,file={_escaped(variables)}"),
        *("-fw_cfg", f"name=opt/org.sysweir/job,file={_escaped(file)}"),
        *("-boot", "menu=on,splash-time=0"),
    ]


def _directly(machine: Machine, job: Job, scratch: Path) -> list[str]:
    arch, initramfs = ARCHITECTURES[machine.arch], scratch / "initramfs"
    initramfs.write_bytes(_initramfs(machine, job))
    boot = [(machine.image / CMDLINE).read_text().strip()] if machine.image else []
    # An image may name a board's own disk, console and network. The last of each counts.
    boot += ["root=/dev/vda"] * bool(machine.image)
    boot += ["ip=10.0.2.15:::255.255.255.0::eth0:off" if machine.forwards else "ip=off"]
    # While one CPU maps a PCI device, QEMU 7.2 may send another's MMIO to the wrong place, and then
    # crashes or the guest hangs. So guest/init.c starts the other CPUs once the devices are set up.
    if machine.cpus > 1 and arch.virtio == "pci" and not (machine.kvm or machine.image):
        boot += ["maxcpus=1 noreplace-smp"]
    boot += [
        f"console={arch.console} loglevel=1 panic=-1 oops=panic no_timer_check",
        machine.append,
    ]
    kernel = machine.kernel or machine.files / "kernel"
    return ["-kernel", str(kernel), "-initrd", str(initramfs), "-append", " ".join(boot)]


def _command(machine: Machine, job: Job, scratch: Path, port: int) -> list[str]:
    arch = ARCHITECTURES[machine.arch]
    qemu = shutil.which(f"qemu-system-{machine.arch}")
    if not qemu:
        raise RunnerError(f"qemu-system-{machine.arch} is missing: install {arch.package}")
    command = [
        # So that no guest outlives a runner that was killed.
        *("setpriv", "--pdeathsig", "KILL", qemu),
        *("-machine", arch.board, "-accel", "kvm" if machine.kvm else "tcg"),
        *("-cpu", "host" if machine.kvm else arch.cpu),
        *("-smp", str(machine.cpus), "-m", machine.memory),
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio"),
        *(
            "-chardev",
            f"socket,id=port,fd={port}",
            "-device",
            f"virtio-serial-{arch.virtio},max_ports=2",
        ),
        *("-device", "virtserialport,chardev=port,nr=1"),
    ]
    if machine.image and machine.firmware:
        command += _through_firmware(machine, machine.image, job, scratch)
    else:
        command += _directly(machine, job, scratch)
    if machine.disk:
        command += _disk(machine.disk, machine.keeps_disk, arch.virtio)
    else:
        command += _share(Path("/"), "host", arch.virtio, ",readonly=on")
    if machine.forwards or machine.has_network:
        command += _network(machine.forwards, arch.virtio)
    for number, path in enumerate(job.writable):
        command += _share(path, f"rw{number}", arch.virtio)
    if machine.count_instructions:
        command += ["-icount", "shift=0,sleep=off"]
    return command


def _initramfs(machine: Machine, job: Job) -> bytes:
    if machine.image:
        return (machine.image / INITRD).read_bytes() + cpio_archive({"job": job.encode()})
    for name in ["init"] if machine.kernel else ["kernel", "init"]:
        if not (machine.files / name).exists():
            raise RunnerError(
                f"the {machine.arch} guest has no {name}: run 'make ARCH={machine.arch}'"
            )
    return cpio_archive({"init": (machine.files / "init").read_bytes(), "job": job.encode()})


@contextlib.contextmanager
def boot(machine: Machine, job: Job) -> Iterator[Guest]:
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryDirectory(prefix="sysweir-run.") as scratch:
        console = Path(scratch, "console")
        with console.open("wb") as output:
            qemu = subprocess.Popen(
                _command(machine, job, Path(scratch), theirs.fileno()),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        theirs.close()
        try:
            yield Guest(Channel(ours), console, qemu)
        finally:
            qemu.kill()
            qemu.wait()
