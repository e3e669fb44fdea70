# SPDX-License-Identifier: MIT
"""The files from which init starts the services."""

from sysweir_common.job import Job

from .limits import Limits
from .spec import Spec
from .system import SERVICES, read_users
from .tree import Entry, Tree


def write_services(tree: Tree, spec: Spec, limits: dict[str, Limits]) -> None:
    tree.add_directory(SERVICES)
    for number, (name, service) in enumerate(spec.services.items()):
        user = read_users(tree)[service.user]
        job = Job(
            service.command,
            service.directory,
            {**user.environment(service.user), **service.environment},
            ids=[user.uid, user.gid],
            output="/dev/console" if service.console else f"/var/log/{name}.log",
            port=service.port,
            runs=limits[name].runs or (),
            interpreters=limits[name].interpreters,
            denial=limits[name].denial,
        )
        tree.add_file(f"{SERVICES}/{number:03}-{name}", job.encode(), Entry(0o600))
