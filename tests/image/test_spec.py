"""A mistake is named with its place, before anything is built."""

import filecmp
import os
import stat

import pytest

from support.image import build_image, make_key
from support.tools import BUILD, IMAGE, call
from sysweir_image.host import ImageError, Installation
from sysweir_image.spec import read_spec

FIRST_LINE = 'packages = ["redis"]\n'
# What follows that line, the line of the mistake, and what is said of it.
MISTAKES = [
    ('layer = "flow"', 2, "layer: unknown key; did you mean 'layers'?"),
    ("layers = 3", 2, "layers: must be a string, not a number"),
    ('layers = "flwo"', 2, "layers: unknown layer 'flwo'; did you mean 'flow'?"),
    ('arch = "x86_64"\nlayers = "cfi"', 3, "layers: cfi is for aarch64"),
    ('arch = "riscv"', 2, "arch: unknown architecture 'riscv'; use one of aarch64, x86_64"),
    ("version = 2\nnew = 1", 2, "version: this Sysweir reads version 1"),
    ('size = "big"', 2, 'size: must be like "512M"'),
    ('key = "absent.pem"', 2, "absent.pem' does not exist"),
    ('[services.web]\ncommand = "nginx"', 3, "services.web.command: must be a list, not a string"),
    ('[services.web]\ncommand = ["a"]\n\nprot = 80', 5, "prot: unknown key; did you mean 'port'"),
    ('[services.web]\ncommand = ["a"]\nport = true', 4, "services.web.port: must be a number"),
    ("[services.web]\nport = 80", 2, "services.web.command: missing: give a list"),
    ('[services."../x"]\ncommand = ["a"]', 2, "'../x' is no name"),
    ('[files]\n"/a" = "."\n"etc/b" = "."', 4, "files.\"etc/b\": 'etc/b' must be an absolute path"),
    ('[files]\n"/a" = { text = "", link = "b" }', 3, "give exactly one of"),
    ('[files]\n"/a" = { text = "", mode = "rw" }', 3, "files.\"/a\".mode: must be octal"),
    ('[files]\n"/run/a" = "."', 3, "another file system is mounted there"),
    ('[files]\n"/etc/sysweir/services/README" = "."', 3, "that place is init's own"),
    ('[programs."/bin/a"]\nsyscalls = ["raed"]', 3, "raed"),
    ('arch = "x86_64"\n[programs."/a"]\nsyscalls = ["a b"]', 4, "syscalls: x86_64 has no system"),
    ('layers = "flow\u200b"', 2, r"unknown layer 'flow\u200b'"),
    ('[files]\n"/a" = ""', 3, "must not be empty"),
    ('[files]\n"/a " = { text = "" }', 3, "'/a ' ends with a space"),
    ('[files]\n"/a" = { link = " b" }', 3, "' b' begins or ends with a space"),
    ('[services.a]\ncommand = ["a"]\ndirectory = "/run/a "', 4, "'/run/a ' ends with a space"),
    ('[programs."/bin/a"]\nlog = ["all"]', 3, "unknown layer 'all'"),
    ('[revisions]\nngnix = "1"', 3, "unknown key; did you mean 'nginx'?"),
    ('[revisions]\nnginx = "../1"', 3, "revisions.nginx: must be a revision"),
    ("release = 0", 2, "release: must be from 1 to"),
    ('name = "my box"', 2, "'my box' is no name"),
    ('[data]\npaths = ["srv"]', 3, "'srv' must be an absolute path"),
    ('[data]\nlog_size = "1K"', 3, "must be from 16K"),
    ('[network]\nipv4 = "192.168.1.2"', 3, 'or like "192.168.1.2/24"'),
    ('[network]\nipv6 = "10.0.0.1/8"', 3, 'or like "2001:db8::2/64"'),
    ('[network]\nipv4 = "10.0.0.2/24"\ngateways = ["10.1.0.1"]', 4, "is not in 10.0.0.0/24"),
    ('[network]\ngateways = ["10.0.0.1"]', 3, "only with a fixed address"),
    ('[network]\nresolvers = ["dns.example"]', 3, "is no address"),
    ('[network]\nhostname = "a\\nb"', 3, "is no host name"),
    ('[sources.a]\npath = "."', 3, "it has none of meson.build"),
    ('[sources.a]\npath = "."\nbuild = ["b"]\ndepends = ["opensl"]', 5, "did you mean 'openssl'?"),
    ('[sources.a]\npath = "."\nbuild = ["b"]\ndepends = ["a"]', 2, "these depend on each other: a"),
]  # fmt: skip


def refusal(directory, text, output="image"):
    (directory / "spec.toml").write_text(text, "utf-8")
    (line,) = call(
        IMAGE, "build", "spec.toml", "-o", output, cwd=directory, status=2
    ).stderr.splitlines()
    return line


@pytest.mark.parametrize(("text", "line", "message"), MISTAKES)
def test_mistake(tmp_path, text, line, message):
    said = refusal(tmp_path, FIRST_LINE + text)
    assert said.startswith(f"sysweir-image: error: spec.toml:{line}: ") and message in said
    assert os.listdir(tmp_path) == ["spec.toml"]


def test_other_refusals(arch, tmp_path):
    start = f'arch = "{arch}"\n'
    assert "spec.toml:1: packages: unknown package 'ngnix'; did" in refusal(
        tmp_path, 'packages = ["ngnix"]'
    )
    assert "not TOML" in (said := refusal(tmp_path, start + "[files")) and "end of document" in said
    assert "holds 'spec.toml' of no image" in refusal(tmp_path, start + FIRST_LINE, ".")
    (tmp_path / "board.config").write_text("CONFIG_USB=y\n# CONFIG_IMA is not set\n")
    said = refusal(tmp_path, start + '[kernel]\nconfig = "board.config"\nsource = "."')
    assert "board.config:2: with '# CONFIG_IMA is not set' the image could not enforce" in said
    make_key(tmp_path / "ec.pem", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256")
    assert "not an RSA private key" in refusal(tmp_path, start + FIRST_LINE + 'key = "ec.pem"')


@pytest.mark.only("x86_64")
@pytest.mark.parametrize("name", ["musl", "linux"])
def test_a_hold_on_what_is_built_in_is_checked(arch, tmp_path, name):
    spec, key = tmp_path / "spec.toml", make_key(tmp_path / "key.pem")
    spec.write_text(f'[revisions]\n{name} = "1-1"')
    said = build_image(spec, tmp_path / "image", key, status=2).stderr
    assert f"{name} is held to 1-1, and this Sysweir has " in said
    assert not (tmp_path / "image").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('layers\u00a0= "flow"', "U+00A0 (no-break space) stands there"),
        ("layers = \u201cflow\u201d", "U+201C (left double quotation mark) stands there"),
        ('\ufefflayers = "flow"', "U+FEFF"),
        ('[programs."/a"]\nlog = True', "write true in lower case"),
    ],
)
def test_bad_syntax_that_is_hard_to_see(tmp_path, text, message):
    assert message in refusal(tmp_path, FIRST_LINE + text)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("CONFIG_USB=y \r\nCONFIG_IMA=n\r\n".encode("utf-8-sig"), "with 'CONFIG_IMA=n' the image"),
        (b"# caf\xc3\xa9\nCONFIG_IMA=N\n", "write y or n in lower case"),
        (b"\nCONFIG_DEVMEM= y\n", "write y or n in lower case, and no space"),
    ],
    ids=["marked", "case", "space"],
)
def test_a_kernel_fragment_as_editors_save_it(arch, tmp_path, data, message):
    (tmp_path / "board.config").write_bytes(data)
    text = f'arch = "{arch}"\n[kernel]\nconfig = "board.config"\nsource = "."'
    assert f"board.config:2: {message}" in refusal(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_encodings_letter_case_and_spaces(tmp_path, encoding):
    text = 'debian.packages = [" Bash"]\r\n[programs."/a"]\r\nsyscalls = ["READ", " write "]\r\n'
    (tmp_path / "spec.toml").write_bytes(text.encode(encoding))
    spec = read_spec(tmp_path / "spec.toml", None, Installation(BUILD / "lib/sysweir"))
    assert (spec.debian, spec.programs["/a"].syscalls) == (["bash"], ["read", "write"])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "spec.toml").write_text(FIRST_LINE + "# café", encoding)
    with pytest.raises(ImageError, match="save it as UTF-8"):
        read_spec(tmp_path / "spec.toml", None, Installation(BUILD / "lib/sysweir"))


@pytest.mark.only("x86_64")
def test_a_spec_as_editors_save_it(arch, tmp_path):
    text = 'arch = "x86_64"\nlayers = "origin"\n[files]\n"/a" = { text = """\nb\nc\n""" }\n'
    messy = text.replace("\n", "\r\n").replace('"origin"', '" Origin "')
    key = make_key(tmp_path / "key.pem")
    for name, data in {
        "clean": text.encode(),
        "bom": messy.encode("utf-8-sig"),
    }.items():
        (tmp_path / "spec.toml").write_bytes(data)
        build_image(tmp_path / "spec.toml", tmp_path / name, key)
        assert filecmp.cmp(
            tmp_path / name / "disk.ext4", tmp_path / "clean/disk.ext4", shallow=False
        )


@pytest.mark.wide("aarch64")
def test_the_first_build_makes_a_key_and_the_next_uses_it(arch, tmp_path):
    (tmp_path / "spec.toml").write_text(f'arch = "{arch}"\nfiles."/srv" = "site"')
    # An image may lie inside what goes into it.
    (tmp_path / "site").mkdir()
    environment = {**os.environ, "XDG_DATA_HOME": str(tmp_path / "data")}
    first, second = (
        call(
            IMAGE, "build", "spec.toml", "-o", f"site/{name}", cwd=tmp_path, env=environment
        ).stderr
        for name in "ab"
    )
    key = tmp_path / "data/sysweir/image-key.pem"
    assert (
        str(key) in first and str(key) not in second and stat.S_IMODE(key.stat().st_mode) == 0o600
    )
    assert filecmp.cmp(tmp_path / "site/a/disk.ext4", tmp_path / "site/b/disk.ext4", shallow=False)
