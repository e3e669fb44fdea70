"""Real IMA and EVM appraisal in the guest, on a disk of signed programs."""

from .tools import SYSEMBED, TOP, call, cc

ON_THE_DISK = "fsmagic=0xef53"
SIGNED = "appraise_type=imasig"
SECURITY = "/sys/kernel/security"
# For rules that cover only some of the files.
GROUP = 997
# In the directory of the disk, after write_rules().
MOUNT_AND_APPRAISE = (
    "cp disk.img /dev/shm && mount -t ext4 -o loop /dev/shm/disk.img /mnt && "
    f"./trust <trusted.der && mount -t securityfs none {SECURITY} && "
    f"echo 2 >{SECURITY}/evm && cat rules >{SECURITY}/ima/policy"
)


def both_hooks(condition):
    return [f"appraise func={hook} {condition}" for hook in ("BPRM_CHECK", "MMAP_CHECK")]


def write_rules(directory, rules):
    (directory / "rules").write_text("\n".join(rules) + "\n")


def make_certificate(directory, name):
    call(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"),
        *("-keyout", f"{name}.pem", "-outform", "der", "-out", f"{name}.der"),
        cwd=directory,
    )


def make_disk(arch, directory, script, *arguments):
    """Of the folder "disk", in which the script first runs under fakeroot, with $sysembed set."""
    cc(arch, "-O2", "-s", TOP / "tests/programs/trust.c", "-o", directory / "trust")
    make_certificate(directory, "trusted")
    script += "\nmke2fs -q -t ext4 -O ^has_journal -d . ../disk.img 16M"
    variables = {"PATH": "/usr/bin:/usr/sbin", "sysembed": str(SYSEMBED)}
    call("fakeroot", "sh", "-ec", script, "sh", *arguments, cwd=directory / "disk", env=variables)
