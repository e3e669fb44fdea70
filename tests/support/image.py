"""Images: building them, and talking to one that runs."""

import contextlib
import json
import os
import re
import socket
import subprocess
import time

from .tools import BUILD, IMAGE, RUN, TOP, call, layers_of, run_in_guest


def make_key(path, *options):
    call("openssl", "genpkey", *(options or ("-algorithm", "RSA")), "-out", path)
    return path


def build_image(spec, output, key, *options, variables=(), **more):
    environment = {**os.environ, **dict(variables)}
    return call(IMAGE, "build", spec, "-o", output, "--key", key, *options, env=environment, **more)


def programs_of(image):
    return {p["path"]: p for p in json.loads((image / "report.json").read_text())["programs"]}


def sources_of(image):
    return {s["name"]: s for s in json.loads((image / "report.json").read_text())["sources"]}


def run_script(image, script, *options, shell="sh", timeout=300, **more):
    return run_in_guest("--image", image, *options, shell, input=script, timeout=timeout, **more)


def try_appliance(image, level):
    """Returns the names of the processes, each of which has every layer."""
    result = run_script(image, (TOP / "examples/try-appliance.sh").read_text())
    page, _, processes = result.stdout.partition("hello\n")
    assert page == (TOP / "examples/site/index.html").read_text() and not result.stderr
    rows = [line.split() for line in processes.splitlines()]
    assert all(row[1:] == ["set", *layers_of(level)] for row in rows), processes
    return {row[0] for row in rows}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def forwarded(image, guest_port, errors):
    """Boots the image, and yields the port of 127.0.0.1 that leads to it."""
    port = free_port()
    command = [RUN, "--image", image, "--forward", f"{port}:{guest_port}", "--timeout", "600"]
    with (
        errors.open("w") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as guest,
    ):
        try:
            yield port
        finally:
            guest.terminate()


def eventually(attempt, seconds=200):
    """QEMU accepts a connection before the guest can."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def fetch_page(port):
    with socket.create_connection(("127.0.0.1", port), timeout=5) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        answer = connection.makefile().read()
    if not answer:
        raise ConnectionResetError
    return answer.partition("\n\n")[2]


VALIDATE = """import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
sys.exit(JsonStrictValidator(SchemaVersion.V1_6).validate_str(sys.stdin.read()))"""


def components_of(image):
    """Of its SBOM, which must fit CycloneDX's schema."""
    text = (image / "sbom.json").read_text()
    call(BUILD / "sbom-validator/bin/python", "-c", VALIDATE, input=text)
    return {component["name"]: component for component in json.loads(text)["components"]}


@contextlib.contextmanager
def as_in_the_guide(arch, image, disk, directory):
    """Runs the command line of docs/operating.md. Yields the web server's port, and the console."""
    guide = (TOP / "docs/operating.md").read_text()
    command = re.search(rf"(?m)^qemu-system-{arch} (.*\\\n)*.*", guide)[0]
    port, console = free_port(), directory / "console"
    command = command.replace("8080", str(port)).replace("machine.img", str(disk))
    call(IMAGE, "enroll", image, "-o", directory / "variables.fd")
    with (
        console.open("w") as log,
        subprocess.Popen(
            f"exec {command}",
            shell=True,
            cwd=directory,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
        ) as guest,
    ):
        try:
            yield port, console
        finally:
            guest.kill()


def await_text(console, text, seconds=200):
    def attempt():
        if text not in (said := console.read_text(errors="replace")):
            raise TimeoutError(said[-2000:])
        return said

    return eventually(attempt, seconds)
