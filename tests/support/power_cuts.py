"""Records what a guest writes to its disk, and replays that up to a power cut."""

import json
import struct
from pathlib import Path
from threading import Thread

from sysweir_common.image import KERNEL, SEARCH_PATH
from sysweir_common.job import Job
from sysweir_run.channel import Frame
from sysweir_run.qemu import Machine, boot

from .tools import BUILD

SECTOR, FLUSH, DISCARD = 512, 1, 4


def record(arch, image, disk, script, stdin="/dev/null"):
    """Boots through the firmware. Returns the writes, in a list for each flush."""
    log = disk.with_suffix(".writes")
    log.write_bytes(b"")
    files = {
        key: {"driver": "file", "filename": str(p)} for key, p in {"file": disk, "log": log}.items()
    }
    drive = Path("json:" + json.dumps({"file": {"driver": "blklogwrites", **files}}))
    files = BUILD / "lib/sysweir" / arch
    machine = Machine(
        arch,
        files,
        kernel=image / KERNEL,
        image=image,
        has_network=True,
        disk=drive,
        keeps_disk=True,
        firmware=True,
    )
    with (
        boot(machine, Job(["sh", "-ec", script], "/", {"PATH": SEARCH_PATH})) as guest,
        open(stdin) as file,
    ):
        assert guest.channel.has_data(200) and guest.channel.receive()[0] is Frame.READY
        feeder = Thread(target=guest.channel.feed, args=[file.fileno()])
        feeder.start()
        while (frame := guest.channel.receive())[0] is not Frame.STATUS:
            pass
        assert frame[1] == b"\0"
        feeder.join()
        guest.process.wait(60)

    # In the format of Linux's dm-log-writes.
    epochs = [[]]
    with log.open("rb") as file:
        (count,) = struct.unpack_from("<16xQ", file.read(SECTOR))
        for _ in range(count):
            sector, length, flags = struct.unpack_from("<3Q", file.read(SECTOR))
            if length and not flags & DISCARD:
                epochs[-1].append((sector * SECTOR, file.read(length * SECTOR)))
            if flags & FLUSH and epochs[-1]:
                epochs.append([])
    return list(filter(None, epochs))


def replay(disk, epochs, cut, dice):
    """Of the writes since the last flush, any may have reached the disk, and one in part."""
    late = [write for write in epochs[cut] if dice.random() < 0.6]
    if late:
        offset, data = late.pop()
        late.append((offset, data[: dice.randrange(len(data) // SECTOR + 1) * SECTOR]))
    with disk.open("r+b") as file:
        for offset, data in (*(write for epoch in epochs[:cut] for write in epoch), *late):
            file.seek(offset)
            file.write(data)
