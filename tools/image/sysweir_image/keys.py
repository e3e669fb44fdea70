# SPDX-License-Identifier: MIT
"""The signing key, and the certificate that the image trusts."""

import base64
import os
import re
import sys
import tempfile
from pathlib import Path

from .host import EPOCH, ImageError, run
from .tree import Tree

# `openssl req -x509` would put today's date into the certificate.
_AUTHORITY = """
[ca]
default_ca = own
[own]
database = index
serial = serial
new_certs_dir = .
default_md = sha256
policy = names
x509_extensions = extensions
[names]
commonName = supplied
[extensions]
basicConstraints = critical, CA:FALSE
keyUsage = digitalSignature
subjectKeyIdentifier = hash
"""


def _password() -> list[str]:
    return [
        "-passin",
        "env:EVMCTL_KEY_PASSWORD" if "EVMCTL_KEY_PASSWORD" in os.environ else "pass:",
    ]


def own_key() -> Path:
    """Made on first use, away from any repository and any image."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    key = data / "sysweir/image-key.pem"
    if not key.exists():
        key.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=key.parent) as fresh:
            fresh.write(run("openssl", "genrsa", "3072"))
            fresh.flush()
            os.link(fresh.name, key)
        print(f"Made a signing key: {key}. Keep it, and keep it secret.", file=sys.stderr)
    return key


def certificate_of(key: Path, work: Path) -> bytes:
    """The same bytes for the same key. Only RSA signs the same way twice."""
    # A missing file says so itself.
    is_pem = b"PRIVATE KEY-----" in key.read_bytes()
    try:
        run("openssl", "rsa", "-in", key, *_password(), "-noout")
    except ImageError:
        is_pem = False
    if not is_pem:
        raise ImageError(
            f"{key}: not an RSA private key in PEM form, "
            "or its password is not in EVMCTL_KEY_PASSWORD"
        )
    work.mkdir()
    for name, text in {"config": _AUTHORITY, "index": "", "serial": "01\n"}.items():
        (work / name).write_text(text)
    request = ["req", "-new", "-subj", "/CN=Sysweir image", "-out", "request"]
    run("openssl", *request, "-key", key, *_password(), cwd=work)
    signing = ["ca", "-batch", "-config", "config", "-selfsign", "-in", "request", "-out", "pem"]
    signing += ["-startdate", "700101000000Z", "-enddate", "99991231235959Z"]
    run("openssl", *signing, "-keyfile", key, *_password(), cwd=work)
    run("openssl", "x509", "-in", "pem", "-outform", "der", "-out", "der", cwd=work)
    return (work / "der").read_bytes()


def sign_for_uefi(program: Path, key: Path, certificate: Path) -> Path:
    """Returns the signed copy. sbsign would put today's date into it."""
    signed = program.with_suffix(".signed")
    options = ["-h", "sha256", "-time", str(EPOCH), "-certs", certificate, "-key", key]
    password = os.environ.get("EVMCTL_KEY_PASSWORD", "")
    options += ["-readpass", "/dev/stdin"] * bool(password)
    run("osslsigncode", "sign", *map(str, options), "-in", program, "-out", signed, stdin=password)
    return signed


def signature_of(file: Path, key: Path) -> bytes:
    signature = file.with_suffix(".signature")
    run("openssl", "dgst", "-sha256", "-sign", key, *_password(), "-out", signature, file)
    return signature.read_bytes()


def refuse_key_in(tree: Tree, key: Path) -> None:
    """In each form that a key is usually kept in, a piece near the end is secret."""
    export: list[str | Path] = ["openssl", "rsa", "-in", key, *_password()]
    forms = [key.read_text(errors="replace"), run(*export), run(*export, "-traditional")]
    bodies = [
        re.findall("PRIVATE KEY-----(.*?)-----", form, re.DOTALL)[0].split() for form in forms
    ]
    secrets = [body[-3].encode() for body in bodies]
    secrets.append(base64.b64decode("".join(bodies[-1]))[-48:])
    for path in tree.regular_files():
        data = tree.on_host(path).read_bytes()
        if any(secret in data for secret in secrets):
            raise ImageError(
                f"{path} holds the signing key, which must never be in the image: "
                "move the key out of what the spec copies"
            )
