"""What pinning a format and testing it have in common."""

from sysweir_image.host import Installation
from sysweir_image.spec import read_spec
from sysweir_image.update import write_update

from .image import make_key
from .tools import BUILD

# A place where a guest can put it.
LOADER = "/dev/shm/loader"
SIGNED_SIZE = 176


def signed_part_of_update(spec, directory):
    parts = (directory / "boot", directory / "root")
    for part in parts:
        part.write_text(part.name)
    read = read_spec(spec, None, Installation(BUILD / "lib/sysweir"))
    write_update(directory / "update", read, parts, make_key(directory / "key.pem"), directory)
    return (directory / "update").read_bytes()[:SIGNED_SIZE]
