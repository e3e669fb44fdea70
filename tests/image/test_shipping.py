"""The appliance as a product: secure boot, a verified root, data, updates and logs."""

import json
import random
import re
import shutil

import pytest

from support import power_cuts
from support.image import (
    as_in_the_guide,
    await_text,
    build_image,
    components_of,
    eventually,
    fetch_page,
    make_key,
    run_script,
    sources_of,
)
from support.tools import IMAGE, TOP, call, cc, run_in_guest, symbol_address

pytestmark = [pytest.mark.guest, pytest.mark.wide("aarch64")]

PAGE = (TOP / "examples/site/index.html").read_text()
MORE = """"/usr/bin/misbehave" = "misbehave"
"/etc/marker" = { text = "a line to find on the disk\\n" }
"""
SETTLE = "while sysweir-update --status | grep -q 'on trial'; do sleep 0.3; done"


class Product:
    """Its releases, each built on first use."""

    def __init__(self, arch, directory):
        self.arch, self.project = arch, shutil.copytree(TOP / "examples", directory / "project")
        source = TOP / "tests/programs/misbehave.c"
        cc(arch, "-O2", "-g", "-static", source, "-o", self.project / "misbehave")
        self.spec = (
            (self.project / "appliance.toml").read_text().replace("[files]\n", f"[files]\n{MORE}")
        )
        self.spec += '[data]\nlog_size = "16K"\n'
        make_key(self.project / "key.pem")

    def build(self, name, *edits, key="key.pem"):
        if not (image := self.project / name).exists():
            spec = self.spec
            for old, new in edits:
                assert old in spec
                spec = spec.replace(old, new)
            (self.project / "spec.toml").write_text(spec)
            build_image(self.project / "spec.toml", image, self.project / key, "--arch", self.arch)
        return image

    @property
    def first(self):
        return self.build("first")

    @property
    def second(self):
        more = ("[data]\n", '[data]\npaths = ["/var/lib/new", "/srv/new"]\n')
        return self.build(
            "second", ("release = 1", "release = 2"), ("a line", "another line"), more
        )

    @property
    def broken(self):
        return self.build(
            "broken", ("release = 1", "release = 3"), ('/etc/nginx.conf"]', '/none"]')
        )


@pytest.fixture(scope="module")
def product(arch, tmp_path_factory):
    return Product(arch, tmp_path_factory.mktemp("shipping"))


def copy_of(image, disk):
    call("cp", "--sparse=always", image / "disk.img", disk)
    return disk


@pytest.fixture
def disk(product, tmp_path):
    return copy_of(product.first, tmp_path / "disk")


def on(product, disk, script, *options, **more):
    return run_script(product.first, script, "--keep", disk, *options, **more)


def install(product, disk, update, status=0, how="sysweir-update -"):
    options = ("--image", product.first, "--keep", disk, "sh", "-c", how)
    with update.open("rb") as file:
        return run_in_guest(*options, stdin=file, status=status)


def change_byte(disk, text):
    """In the one block that begins so, or else at its first appearance."""
    with disk.open("r+b") as file:
        offset = file.read(400 << 20).index(text)
        file.seek(offset)
        file.write(bytes([text[0] ^ 1]))


def test_it_boots_with_secure_boot_on_and_grows(product, disk):
    call("truncate", "--size=+3G", disk)
    script = """mount -t efivarfs none /mnt && tail -c 1 /mnt/SecureBoot-* | od -An -tu1
        hostname; wget -q -O - http://10.0.2.15/
        df -m /var | awk 'END { print ($2 > 3000) }'"""
    assert on(product, disk, script, "--firmware").stdout == f"   1\nappliance\n{PAGE}1\n"
    assert "No errors detected" in (said := call("/usr/sbin/sfdisk", "--verify", disk)).stdout
    assert not said.stderr


def test_one_changed_byte_stops_the_boot(arch, product, disk, tmp_path):
    change_byte(disk, b"ima_appraise=enforce")
    with as_in_the_guide(arch, product.first, disk, tmp_path) as (_, console):
        assert "Linux" not in await_text(console, "Access Denied").replace("\\Linux\\", "")


def test_one_changed_byte_fails_a_read(product, disk):
    assert on(product, disk, "cat /etc/marker").stdout == "a line to find on the disk\n"
    change_byte(disk, b"a line to find on the disk")
    assert "I/O error" in on(product, disk, "cat /etc/marker", status=1).stderr


def test_keeping_the_disk_never_changes_the_image(product, tmp_path):
    (tmp_path / "link").symlink_to(product.first / "disk.img")
    for disk in (product.first / "new", tmp_path / "link", tmp_path):
        assert "--keep: " in on(product, disk, "true", status=125).stderr
    assert not (product.first / "new").exists()


def test_root_changes_no_service_and_runs_nothing_of_its_own(product, tmp_path):
    disk = tmp_path / "made by the first run"
    attempts = """
        try() { "$@" >/dev/null 2>&1 && echo "could $*"; }
        for copy in /var/copy /root/copy /home/copy /var/lib/redis/copy; do
            [ -s $copy ] || echo "$copy is gone"
            try $copy behave
        done
        try mount -o remount,rw /
        try rm /etc/sysweir/services/001-nginx
        try touch /etc/nginx.conf
        try dd if=/dev/zero of=/dev/dm-0 count=1
        grep -c ' /var ext4 rw,nosuid,nodev,noexec' /proc/mounts
        mount -o remount,bind,exec /var && try /var/copy behave; :"""
    copies = "for d in /var /root /home /var/lib/redis; do cp /usr/bin/misbehave $d/copy; done"
    assert on(product, disk, copies + attempts).stdout == "1\n"
    assert on(product, disk, attempts).stdout == "1\n"


def test_data_and_violations_survive_a_reboot_and_an_update(product, disk, tmp_path):
    address = symbol_address(product.project / "misbehave", "privileged")
    script = f"""redis-cli set kept yes; redis-cli save; misbehave order {address:x}
        logger -t test "$(printf 'one\\ntwo')"; sleep 0.5"""
    on(product, disk, script)
    check = """redis-cli get kept; grep -c 'test: one?two' /var/log/messages
        grep -c 'release=1 sysweir: violation layer=flow' /var/log/violations"""
    assert on(product, disk, check).stdout == "yes\n1\n1\n"
    assert "Release 2 is installed" in install(product, disk, product.second / "update").stdout

    script = f"""{SETTLE}; {check}; cat /etc/marker; sysweir-update --status
        touch /var/lib/new/file /srv/new/file; cat /var/log/violations >&2"""
    result = on(product, disk, script, "--firmware")
    assert result.stdout == (
        "yes\n1\n1\nanother line to find on the disk\nrunning: release 2\nother slot: release 1\n"
    )
    explained = call(IMAGE, "explain", "-", product.second, product.first, input=result.stderr)
    assert re.search(
        r"from getuid to this getsid\n.*\n +from +\w+ \(misbehave.c:\d+", explained.stdout
    )
    foreign = re.sub(r"build_id=\w+", "build_id=00", result.stderr)
    assert (
        "no image here"
        in call(IMAGE, "explain", "-", product.first, input=foreign, status=1).stdout
    )

    said = install(product, disk, product.first / "update", 1, "sysweir-update -").stderr
    assert "release 1 is no newer than 1" in said
    with (product.first / "update").open("rb") as older:
        options = ("--image", product.second, "--keep", disk, "sysweir-update", "-")
        assert "no newer than 2" in run_in_guest(*options, stdin=older, status=1).stderr


def test_logs_are_bounded(product):
    script = """seq 3000 | logger; sleep 1; cd /var/log; tail -n 1 messages | grep -c ' 3000$'
        cat messages* | wc -c; grep -c 'Ready to accept' redis.log"""
    last, size, ready = map(int, run_script(product.first, script).stdout.split())
    assert last == ready == 1 and 16 << 10 < size <= 32 << 10


def test_bad_updates_are_refused(product, disk, tmp_path):
    make_key(product.project / "other.pem")
    newer = ("release = 1", "release = 2")
    good = (product.second / "update").read_bytes()

    def flipped(offset):
        return good[:offset] + bytes([good[offset] ^ 1]) + good[offset + 1 :]

    bad = {
        "not signed with this image's key": (
            product.build("stranger", newer, key="other.pem") / "update"
        ).read_bytes()[:8192],
        "is for other on": (
            product.build("other", newer, ('"appliance"', '"other"')) / "update"
        ).read_bytes()[:8192],
        "key, or is damaged": flipped(12)[:8192],
        "update is damaged": flipped(len(good) - 5000),
        "cut short": good[:100_000],
        "no update": bytes(8192),
    }
    for number, data in enumerate(bad.values()):
        (tmp_path / f"bad{number}").write_bytes(data)
    call("tar", "-cf", "all", *sorted(p.name for p in tmp_path.glob("bad*")), cwd=tmp_path)
    how = """cd /tmp && tar -x && for bad in bad*; do sysweir-update $bad 2>&1 || echo $?; done
        cat bad3 | sysweir-update - 2>&1; sysweir-update --status"""
    *lines, streamed, status = install(product, disk, tmp_path / "all", how=how).stdout.splitlines()
    assert all(text in line for text, line in zip(bad, lines[::2], strict=True)), lines
    assert set(lines[1::2]) == {"1"} and "damaged" in streamed and status == "running: release 1"


def test_a_broken_update_falls_back_by_itself(arch, product, disk, tmp_path):
    install(product, disk, product.broken / "update")
    with as_in_the_guide(arch, product.first, disk, tmp_path) as (port, _):
        assert eventually(lambda: fetch_page(port), 400) == PAGE
    script = "sysweir-update --status; grep -c 'release 3 has not come up' /var/log/messages"
    assert (
        on(product, disk, script).stdout
        == "running: release 1\nother slot: release 3, given up\n1\n"
    )


@pytest.mark.only("x86_64")
@pytest.mark.parametrize("count", [2, pytest.param(20, marks=pytest.mark.wide)])
def test_power_cuts_during_an_update(arch, product, disk, tmp_path, count):
    on(product, disk, "redis-cli set kept yes; redis-cli save; seq 50000 >/root/file")
    call("cp", "--sparse=always", disk, before := tmp_path / "before")
    update = product.second / "update"
    epochs = power_cuts.record(arch, product.first, disk, "sysweir-update -", update)
    epochs += power_cuts.record(arch, product.first, disk, SETTLE)

    # Each flush that writes the boot partition or a slot is cut in turn, with new losses.
    partitions = json.loads(call("/usr/sbin/sfdisk", "--json", disk).stdout)["partitiontable"]
    data = partitions["partitions"][-1]["start"] * power_cuts.SECTOR
    dice, found = random.Random(count), []
    cuts = [cut for cut, writes in enumerate(epochs) if min(at for at, _ in writes) < data]
    dice.shuffle(cuts)
    for cut in sorted((cuts * count)[:count]):
        call("cp", "--sparse=always", before, disk)
        power_cuts.replay(disk, epochs, cut, dice)
        script = "redis-cli get kept; seq 50000 | cmp - /root/file; sysweir-update --status"
        said = on(product, disk, script, "--firmware").stdout
        found += re.findall(r"^yes\nrunning: release ([12])\b", said) or [said]
    print(f"{len(cuts)} flushes; after each cut: {found}")
    assert len(found) == count and set(found) <= {"1", "2"} and (count < 20 or len(set(found)) == 2)


def test_the_root_alone_still_boots(product, tmp_path):
    alone = tmp_path / "alone"
    shutil.copytree(product.first, alone, ignore=shutil.ignore_patterns("disk.img", "update"))
    result = run_script(alone, "redis-cli save")
    assert result.stdout == "OK\n" and "no data partition" in result.stderr


def test_the_sbom_has_each_revision_and_license(product):
    components = components_of(product.first)
    for name, source in sources_of(product.first).items():
        assert components[name]["version"] == source["revision"] and components[name]["licenses"]
        assert components[name]["purl"].startswith(f"pkg:deb/debian/{source['package']}@")
    assert components["nginx"]["licenses"] == [{"expression": "BSD-2-Clause"}]


def test_diff_names_what_changed(product, tmp_path):
    assert call(IMAGE, "diff", product.first, product.second, status=1).stdout == (
        "changed: /etc/marker\n/srv/new is now writable\n"
    )
    report = json.loads((product.first / "report.json").read_text())
    (zlib,) = (source for source in report["sources"] if source["name"] == "zlib")
    now, zlib["revision"] = zlib["revision"], "0.9"
    (tmp_path / "report.json").write_text(json.dumps(report))
    said = call(IMAGE, "diff", tmp_path, product.broken, status=1).stdout
    assert f"changed: the package zlib, from 0.9 to {now}\nchanged: the service nginx\n" in said


NETWORKS = {
    "fixed": (
        'ipv4 = "192.0.2.7/25"\nipv6 = "2001:db8::7/64"\ngateways = ["192.0.2.1", "fe80::1"]\n'
        'hostname = "Box.example"\nresolvers = ["192.0.2.53"]',
        [
            "inet 192.0.2.7/25",
            "inet6 2001:db8::7/64",
            "default via 192.0.2.1",
            "via fe80::1",
            "box.example",
            "nameserver 192.0.2.53",
        ],
    ),
    "dhcp": ('ipv6 = "off"', ["inet 10.0.2.15/24", "/run/resolv.conf"]),
}


@pytest.mark.parametrize("kind", ["fixed", pytest.param("dhcp", marks=pytest.mark.wide)])
def test_the_network_is_the_specs(product, kind):
    table, expected = NETWORKS[kind]
    image = product.build(kind, ('ipv4 = "dhcp"', table))
    script = """ip address show eth0; ip route; ip -6 route; hostname
        cat /etc/resolv.conf; readlink -f /etc/resolv.conf"""
    said = run_script(image, script).stdout
    assert all(text in said for text in expected) and ("inet6" in said) == (kind == "fixed"), said
