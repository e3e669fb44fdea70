"""sysembed embed, and what inspect and why say of its output."""

import itertools
import json
import os
import re
import resource

import pytest

from support.batch import ONE_CPU, run_batch
from support.filters import TYPES, embed
from support.stock import calls_of, gcc
from support.tools import LLVM, SYSEMBED, call, compile_text, inspect

STOCK = "/usr/bin/true"
NAMES = ["exit_group", "read", "write"]


def embed_text(directory, contents, *options, program=STOCK, status=0):
    """What the command says. Its output is directory/out."""
    policy = directory / "policy.json"
    policy.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    result = call(
        SYSEMBED,
        "embed",
        program,
        "--policy",
        policy,
        *options,
        "-o",
        directory / "out",
        status=status,
    )
    assert status == 0 or not [path for path in directory.iterdir() if "sysembed" in path.name]
    return result.stderr


@pytest.mark.parametrize("action", ["kill", "errno", "log"])
@pytest.mark.parametrize("kind", TYPES)
def test_inspect_and_why(tmp_path, kind, action):
    program = embed(STOCK, [*NAMES, 700], tmp_path / "out", "--type", kind, f"--action={action}")
    policy = inspect(program)
    assert (policy["layers"], policy["log_layers"]) == (["set"], ["set"] * (action == "log"))
    assert (policy["syscalls"], policy["complete"], policy["warnings"]) == (
        ["700", *NAMES],
        True,
        [],
    )
    (only,) = policy["filters"]
    assert (only["type"], only["actions"], only["spec_allow"]) == (kind, [action], False)
    assert f"{kind} allows 4; otherwise {action}" in call(SYSEMBED, "inspect", program).stdout
    assert "is allowed" in call(SYSEMBED, "why", program, "read").stdout
    assert "not allowed by the filter" in call(SYSEMBED, "why", program, "mount", status=1).stdout


def test_spec_allow(tmp_path):
    assert inspect(embed(STOCK, NAMES, tmp_path / "out", "--spec-allow"))["filters"][0][
        "spec_allow"
    ]


@pytest.mark.parametrize(
    "contents",
    [
        "[231, 1, 0]",
        '["write", 0, "231", "read", "read", 1]',
        '\ufeff[\r\n " READ ",\r\n "Write", "exit_group"\r\n]\r\n',
        json.dumps({"version": 1, "arch": "x86_64", "syscalls": NAMES, "comment": "why"}),
    ],
)
def test_policies_as_people_save_them(tmp_path, contents):
    embed_text(tmp_path, contents)
    assert (tmp_path / "out").read_bytes() == embed(STOCK, NAMES, tmp_path / "clean").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "p.json").write_text('{"syscalls": ["read"], "comment": "café"}', encoding)
    said = call(SYSEMBED, "export", tmp_path / "p.json", "--format=oci", status=2).stderr
    assert "save it as UTF-8" in said


BAD_POLICIES = {
    '["raed"]': "no system call 'raed'; the nearest is 'read'",
    '["a\\u001b[2J"]': "'a\\x1B[2J'",
    "": "not JSON",
    "read\nwrite\n": "not JSON",
    "[1.5]": "'1.5' is neither",
    "[4294967296]": "is neither",
    "[[0]]": "is neither",
    "[1024]": "use the type seccomp",
    "[" * 100000: "nested",
    '{"layers": []}': 'under "syscalls"',
    '{"version": 2, "syscalls": []}': "unknown version 2",
    '{"version": "1", "syscalls": []}': "must be a number",
    '{"arch": "aarch64", "syscalls": [0]}': "a policy for 'aarch64'",
    '{"complete": "no", "syscalls": [0]}': "true or false",
}


@pytest.mark.parametrize("contents", BAD_POLICIES, ids=range(len(BAD_POLICIES)))
def test_bad_policy_leaves_the_file_alone(tmp_path, contents):
    program = embed(STOCK, NAMES, tmp_path / "out")
    before = program.read_bytes()
    assert BAD_POLICIES[contents] in embed_text(tmp_path, contents, program=program, status=2)
    assert program.read_bytes() == before


def test_union_and_standard_input(tmp_path):
    (tmp_path / "more").write_text('["read", "write"]')
    options = ("--policy", "-", "--policy", tmp_path / "more", "-o", tmp_path / "out")
    call(SYSEMBED, "embed", STOCK, *options, input='["exit_group", "read"]')
    assert inspect(tmp_path / "out")["syscalls"] == NAMES


def test_incomplete_policy(tmp_path):
    contents = json.dumps({"syscalls": NAMES, "complete": False, "warnings": ["dlopen in load"]})
    assert re.search(
        "(?s)dlopen in load\n.*--allow-incomplete", embed_text(tmp_path, contents, status=2)
    )
    assert not (tmp_path / "out").exists()
    embed_text(tmp_path, contents, "--allow-incomplete")
    policy = inspect(tmp_path / "out")
    assert (policy["complete"], policy["warnings"]) == (False, ["dlopen in load"])
    again = embed(tmp_path / "out", NAMES, tmp_path / "again")
    assert again.read_bytes() == embed(STOCK, NAMES, tmp_path / "fresh").read_bytes()


def test_warnings(tmp_path):
    said = embed_text(tmp_path, '["execve", "io_uring_setup", "rt_sigaction"]')
    assert all(text in said for text in ("can exec", "io_uring", "exit_group", "rt_sigreturn"))
    assert embed_text(tmp_path, json.dumps(NAMES)) == ""


def test_linked_program_needs_no_policy_file(arch, tmp_path):
    program = compile_text(
        arch, "#include <unistd.h>\nint main(void) { getpid(); }", tmp_path / "a"
    )
    before = inspect(program)
    call(SYSEMBED, "embed", program, "-o", program)
    after = inspect(program)
    assert after.pop("filters")[0]["syscalls"] == before["syscalls"]
    assert after == before | {"layers": ["set", "origin", "flow"]}
    assert "makes getpid" in call(SYSEMBED, "why", program, "getpid").stdout
    call(SYSEMBED, "embed", STOCK, "-o", tmp_path / "b")
    assert "mprotect" in inspect(tmp_path / "b")["syscalls"]


def test_embedding_again_replaces_the_section(tmp_path):
    program = embed(STOCK, range(300), tmp_path / "out", "--type", "seccomp")
    fresh = embed(STOCK, NAMES, tmp_path / "fresh")
    assert embed(program, NAMES, program).read_bytes() == fresh.read_bytes()

    # After another tool has moved it, and when it is damaged.
    call("objcopy", "--add-section", f".later={tmp_path / 'fresh.json'}", program)
    fresh.write_bytes(fresh.read_bytes()[:-1] + b"?")
    assert "bad checksum" in call(SYSEMBED, "inspect", fresh, status=2).stderr
    for path in (program, fresh):
        assert inspect(embed(path, ["exit"], path))["syscalls"] == ["exit"]
        listing = call("readelf", "-SW", path)
        assert listing.stdout.count(".filter") == 1 and not listing.stderr
        call(path)


@pytest.mark.guest
def test_strip_leaves_the_filter(arch, tmp_path):
    text = "#include <unistd.h>\nint main(void) { return getsid(0) < 0; }"
    linked = compile_text(arch, text, tmp_path / "linked")
    allowed = {*calls_of(linked), *calls_of(stock := gcc(arch, text, tmp_path / "stock"))}
    strips = [[f"{arch}-linux-gnu-strip"], [LLVM / "llvm-strip"], [LLVM / "llvm-objcopy", "-S"]]
    commands = {}
    for program, (number, strip) in itertools.product((linked, stock), enumerate(strips)):
        output = tmp_path / f"{program.name}{number}"
        call(*strip, embed(program, allowed - {"getsid"}, output, "--action=errno"))
        assert "set" in inspect(output)["layers"], output
        commands[output.name] = f"./{output.name}"
    statuses = {name: o.status for name, o in run_batch(arch, commands, tmp_path, *ONE_CPU).items()}
    assert statuses == dict.fromkeys(commands, 1)


def test_a_filter_may_be_added(tmp_path):
    program = embed(STOCK, NAMES, tmp_path / "out")
    report = inspect(embed(program, [*NAMES[1:], "getsid"], program, "--add"))
    assert len(report["filters"]) == 2 and report["syscalls"] == NAMES[1:]


def test_keeps_mode_attributes_and_links(tmp_path):
    program, link = tmp_path / "program", tmp_path / "link"
    call("cp", STOCK, program)
    program.chmod(0o4751)
    os.setxattr(program, "user.note", b"kept")
    link.symlink_to(program)
    embed(link, NAMES, link)
    assert link.is_symlink() and inspect(program)["layers"] == ["set"]
    assert (program.stat().st_mode & 0o7777, os.getxattr(program, "user.note")) == (0o4751, b"kept")


def test_file_without_sections_or_with_a_payload(tmp_path):
    bare, laden = tmp_path / "bare", tmp_path / "laden"
    call(LLVM / "llvm-objcopy", "--strip-sections", STOCK, bare)
    assert inspect(embed(bare, NAMES, bare))["syscalls"] == NAMES
    call(bare)

    call("cp", STOCK, laden)
    whole = laden.read_bytes() + b"an archive of its own"
    laden.write_bytes(whole)
    assert "data of its own" in embed_text(tmp_path, "[]", program=laden)
    assert (tmp_path / "out").read_bytes()[64 : len(whole)] == whole[64:]


def test_failed_write_changes_nothing(tmp_path):
    program = embed(STOCK, NAMES, tmp_path / "out")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    command = (SYSEMBED, "embed", program, "--policy", tmp_path / "out.json", "--action=log", "-o")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "too large" in call(*command, program, preexec_fn=limit, status=2).stderr
    assert "No such file" in call(*command, tmp_path / "absent/out", status=2).stderr
    assert "not a regular file" in call(*command, tmp_path, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_files_that_take_no_filter(tmp_path):
    library = call("gcc", "-print-file-name=libm.so.6").stdout.strip()
    assert "shared library" in embed_text(tmp_path, "[]", program=library, status=2)
    call("cp", STOCK, tmp_path / "cut")
    os.truncate(tmp_path / "cut", (tmp_path / "cut").stat().st_size - 100)
    assert "truncated" in embed_text(tmp_path, "[]", program=tmp_path / "cut", status=2)
    (tmp_path / "text.bpf").write_text("ld [0]\nret #0\n  ")
    said = embed_text(tmp_path, "[]", "--bpf", tmp_path / "text.bpf", status=2)
    assert "not a seccomp-BPF program" in said and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["-o"],
        ["-o", "a", "-o", "b"],
        ["-o", "a", "--type", "bpf"],
        ["-o", "a", "--spec-allow=1"],
    ],
)
def test_bad_usage(tmp_path, options):
    assert (
        "usage: sysembed embed"
        in call(SYSEMBED, "embed", STOCK, *options, cwd=tmp_path, status=2).stderr
    )
