"""Copies of the Debian systems that scripts/debian-root.sh makes."""

from .stock import extract, inject, write_json
from .tools import BUILD, call

# What bash, m4 and vim run in the workloads.
CHILDREN = (
    "/bin/dash",
    "/bin/bash",
    "/bin/cat",
    "/bin/sleep",
    "/usr/bin/head",
    "/usr/bin/seq",
    "/usr/bin/sort",
)


def pristine(arch):
    return BUILD / "debian" / arch


def copy_of(arch, target):
    call("cp", "-a", "--reflink=auto", pristine(arch), target)
    (target / "etc/hosts").write_text("127.0.0.1 localhost\n")
    return target


def coreutils():
    """The same list serves for both architectures."""
    listed = (pristine("x86_64") / "var/lib/dpkg/info/coreutils.list").read_text().split()
    files = (path for path in listed if path.rsplit("/", 1)[0].endswith("bin"))
    return [path for path in files if not (pristine("x86_64") / path[1:]).is_symlink()]


def inside(root, path):
    return (root / path.lstrip("/")).resolve()


def in_namespaces(root, *command, tracer=()):
    """With loopback for its only network. All that it started ends with it."""
    script = (
        'ip link set lo up && mount -t proc none "$0/proc" && mount --rbind /dev "$0/dev" && "$@"'
    )
    variables = ("PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/tmp", "LANG=C.UTF-8")
    return [
        *("unshare", "--mount-proc", "--net", "--pid", "--kill-child", "sh", "-c", script, root),
        *("env", "-i", *variables, *tracer, "chroot", root, *command),
    ]


def confine(root, children, libraries=()):
    """Injects each program, as a user would who knows what it loads and what it runs.

    Returns the policy that each was found to have by itself.
    """
    options = ("--root", root, "--dl-file", write_json(root / "dl.json", libraries))
    files = {}
    for path in {*children, *(child for some in children.values() for child in some)}:
        policy = extract(path, *options)
        files[path] = policy, write_json(root / f"{path.replace('/', '-')}.json", policy)
    for path, some in children.items():
        policies = [word for each in (path, *some) for word in ("--policy", files[each][1])]
        # What is still open is a program that is not run here, or a library's own number.
        inject(
            inside(root, path), *options, *policies, "--allow-incomplete", output=inside(root, path)
        )
    return {path: files[path][0] for path in children}
