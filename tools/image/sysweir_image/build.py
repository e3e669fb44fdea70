# SPDX-License-Identifier: MIT
"""sysweir-image build: the steps, in a directory that takes the old one's place at the end."""

import json
import stat
from pathlib import Path

from sysweir_common import image
from sysweir_common.job import cpio_archive

from . import data, debian, kernel, keys, libraries, system
from .boot import make_boot
from .confine import INCOMPLETE, Confiner, Program
from .disk import write_disk
from .host import LLVM, ImageError, Installation, require, run, step, warn
from .limits import Limiter
from .network import write_network
from .output import PAGE, SBOM, replacing
from .packages import Builder, Flavour
from .page import render_page
from .report import REPORT, make_report, require_named_layers
from .root import Root, space_for, write_root
from .sbom import make_sbom
from .services import write_services
from .source import Provenance
from .spec import Override, Spec
from .tree import Entry, Tree
from .update import write_update

_TOOLS = {
    "ccache": "ccache",
    "dpkg-source": "dpkg-dev",
    "evmctl": "ima-evm-utils",
    "mke2fs": "e2fsprogs",
    "mformat": "mtools",
    "osslsigncode": "osslsigncode",
    "sfdisk": "fdisk",
    "veritysetup": "cryptsetup-bin",
}


def _check_machine(spec: Spec, here: Installation) -> None:
    require({**_TOOLS, **{tool: tool for tool in ("fakeroot", "make", "openssl")}})
    if not (here.lib / spec.arch / "kernel").exists():
        raise ImageError(f"this Sysweir was built without {spec.arch}: run 'make ARCH={spec.arch}'")
    kernel.check_kernel(spec)
    if spec.debian is not None:
        require({"mmdebstrap": "mmdebstrap"})
        debian.check_packages(spec)


class _Build:
    def __init__(self, spec: Spec, here: Installation, work: Path) -> None:
        self.spec, self.here, self.work = spec, here, work
        self.tree, self.builder = Tree(work / "root"), Builder(here, spec.recipes, spec.revisions)
        self.flavour = Flavour(spec.arch, spec.layers)
        #: Those that the builder does not know of.
        self.sources: list[Provenance] = []
        #: [debian]'s packages.
        self.stock: list[Provenance] = []
        self.data_paths: list[str] = []
        #: The paths that [files] has added.
        self.given: list[str] = []

    @property
    def has_secrets(self) -> bool:
        return any(not self.tree.entries[path].mode & stat.S_IROTH for path in self.given)

    def add_sources(self, *sources: Provenance) -> None:
        """These were not chosen by this build, so a hold on one can only be checked."""
        for source in sources:
            name, found = source["name"], source["revision"]
            if (held := self.spec.revisions.get(name, found)) != found:
                remedy = "LINUX=..." if name == "linux" else f"REVISIONS={name}={held}"
                raise ImageError(
                    f"{name} is held to {held}, and this Sysweir has {found}: "
                    f"build it with 'make {remedy}'"
                )
        self.sources += sources

    def compile_guest(self, name: str, flavour: Flavour) -> Path:
        return system.compile_guest(name, flavour, self.builder, self.here, self.work)

    def fill(self, certificate: bytes) -> None:
        in_sysroot = (self.flavour.sysroot(self.here) / "sources.jsonl").read_text()
        self.add_sources(*map(json.loads, in_sysroot.splitlines()))
        if self.spec.debian is not None:
            with step("Debian"):
                self.stock = debian.add_debian(self.tree, self.spec, self.work)
        system.add_skeleton(self.tree, self.spec.hostname)
        system.add_settings(self.tree, self.spec, certificate)
        if self.spec.network:
            write_network(self.tree, self.spec.network)
        system.add_packages(self.tree, self.spec, self.builder)
        self.given = system.add_files(self.tree, self.spec)
        own = [
            p for p in self.tree.regular_files() if self.tree.entries[p].package != debian.PACKAGE
        ]
        libraries.add_runtimes(self.tree, own, self.spec.arch, self.here)
        system.prepare_services(self.tree, self.spec)
        self.data_paths = data.choose_data_paths(self.tree, self.spec)
        data.check_no_code_in(self.data_paths, self.tree, self.spec, self.given)
        data.write_data_paths(self.tree, self.data_paths)
        with step("init"):
            for path in system.own_programs(self.spec):
                program = self.compile_guest(Path(path).name, self.flavour)
                self.tree.add_copy(path, program, Entry(0o755, package=system.OWN_PACKAGE))

    def recompile(self, path: str, override: Override) -> None:
        """Its link decides all layers but the set, so the package is built again for this file."""
        package, file = self.tree.entries[path].package, self.tree.on_host(path)
        flavour = Flavour(
            self.spec.arch, override.layers or self.spec.layers, override.log - {"set"}
        )
        if package == system.OWN_PACKAGE:
            self.tree.replace(path, self.compile_guest(Path(path).name, flavour))
        elif package in self.spec.packages:
            root = self.builder.build(package, flavour)
            built = (p for p in root.rglob("*") if p.is_file() and not p.is_symlink())
            (own,) = (p for p in built if self.tree.resolve(str(p.relative_to(root))) == path)
            self.tree.replace(path, own)
            libraries.add_runtimes(self.tree, [path], self.spec.arch, self.here)
        elif override.layers == "cfi":
            override.node["layers"].refuse("only a program that is built here can have these")
        elif "origin" in json.loads(run(self.here.sysembed, "inspect", "--json", file))["layers"]:
            override.node.refuse("its link decided that: use -fsysweir and -fsysweir-log there")

    def apply_overrides(self) -> dict[str, Override]:
        overrides = {self.tree.resolve(path): o for path, o in self.spec.programs.items()}
        for path, override in overrides.items():
            if path not in self.tree.regular_files() or not self.tree.is_elf(path):
                override.node.refuse("the image has no such program")
            if override.layers or override.log - {"set"}:
                self.recompile(path, override)
        return overrides

    def confine(self, debug: Path) -> tuple[list[Program], list[str]]:
        """Returns also the paths that have a debug file."""
        overrides = self.apply_overrides()
        with step("policies"):
            confiner = Confiner(self.tree, self.spec.layers, self.here, self.work, debug)
            debug_files = confiner.strip_libraries()
            first = confiner.runnable_libraries()
            programs = [confiner.confine(path, overrides.get(path)) for path in first]
            paths = confiner.find_programs()
            for path in overrides.keys() - paths:
                overrides[path].node.refuse("this is a library: name the program that loads it")
            rest = [path for path in paths if path not in first]
            programs += confiner.confine_all(rest, overrides, debug_files)
            confiner.link_debug_files(programs)
            return sorted(programs, key=lambda program: program.path), sorted(confiner.kept)

    def initrd(self, certificate: bytes, root: Root) -> bytes:
        boot = self.compile_guest("boot", self.flavour)
        run(LLVM / "llvm-strip", boot)
        files = {"init": boot.read_bytes(), "certificate": certificate, "verity": root.for_initrd()}
        return cpio_archive(files)

    def write_outputs(self, outputs: Path, key: Path, certificate: bytes) -> None:
        """Those that a machine boots or installs."""
        spec, tree, work = self.spec, self.tree, self.work
        # Whoever may read one of these may read every file in it.
        for name in (image.DISK, image.WHOLE_DISK, image.UPDATE):
            (outputs / name).touch(0o600 if self.has_secrets else 0o644)
        with step("signatures and root"):
            root = write_root(tree, key, self.here, outputs / image.DISK)
        with step("kernel"):
            self.add_sources(kernel.write_kernel(spec, self.here, outputs / image.KERNEL, work))
            (outputs / image.INITRD).write_bytes(self.initrd(certificate, root))
            (outputs / image.CMDLINE).write_text(kernel.command_line(spec) + "\n")
            (outputs / image.CERTIFICATE).write_bytes(certificate)
        with step("disk and update"):
            boot = make_boot(spec, outputs, key, work)
            self.sources.append(boot.source)
            seeds = space_for(tree, (p for p in tree.entries if data.is_under(p, self.data_paths)))
            write_disk(outputs / image.WHOLE_DISK, spec, root, boot, seeds, work)
            write_update(outputs / image.UPDATE, spec, (boot.image, root.file), key, work)


def build_image(spec: Spec, key: Path | None, output: Path, here: Installation) -> None:
    _check_machine(spec, here)
    with replacing(output.resolve()) as (fresh, work):
        key = (key or spec.key or keys.own_key()).resolve()
        certificate = keys.certificate_of(key, work / "certificate")
        build = _Build(spec, here, work)
        build.fill(certificate)
        keys.refuse_key_in(build.tree, key)
        programs, debug_files = build.confine(fresh / image.DEBUG)
        require_named_layers(spec, programs, build.tree)
        limits = Limiter(build.tree, spec, programs, here, work).of_all()
        write_services(build.tree, spec, limits)
        build.write_outputs(fresh, key, certificate)

        has_shell = bool(system.find_program(build.tree, [image.SHELL]))
        ipv4 = spec.network.ipv4 if spec.network else ""
        image.Image(fresh, spec.arch, system.read_users(build.tree), has_shell, ipv4).save()
        built = [*build.sources, *build.builder.sources.values()]
        report = make_report(
            spec, programs, limits, build.tree, [*built, *build.stock], build.given
        )
        report |= {"data": build.data_paths, "debug_files": debug_files}
        version = (here.lib / "VERSION").read_text().strip()
        sbom = make_sbom(spec, built, build.stock, build.tree, version)
        (fresh / SBOM).write_text(json.dumps(sbom, indent=2) + "\n")
        (fresh / REPORT).write_text(json.dumps(report, indent=2) + "\n")
        (fresh / PAGE).write_text(render_page(report), "utf-8", "backslashreplace")

    for text in report["warnings"]:
        warn(text)
    incomplete = sum(INCOMPLETE in program.policy["warnings"] for program in programs)
    if incomplete:
        warn(f"{incomplete} of {len(programs)} programs have an incomplete set: see the report")
    print(f"{output}: {len(programs)} programs, confined and signed. The report is {output / PAGE}")
