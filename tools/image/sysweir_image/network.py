# SPDX-License-Identifier: MIT
"""The spec's [network], and the files that say the same to the image."""

import ipaddress
import re
from dataclasses import dataclass

from sysweir_common.job import Job

from .toml import Node
from .tree import Entry, Tree

_MOST_RESOLVERS = 3
_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
Address = ipaddress.IPv4Address | ipaddress.IPv6Address


@dataclass(frozen=True)
class Network:
    #: "dhcp", "off" or an address.
    ipv4: str
    #: For guest/network.c.
    settings: tuple[str, ...]
    resolvers: tuple[str, ...]


def read_hostname(node: Node, default: str) -> str:
    name = node.get(str, default).strip().lower()
    if len(name) > 64 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name):
        node.refuse(f"{name!r} is no host name: use at most 64 letters, digits, dots and hyphens")
    return name


def _address(node: Node) -> Address:
    try:
        return ipaddress.ip_address(node.get(str).strip())
    except ValueError:
        node.refuse(f"{node.value!r} is no address, like 192.168.1.1 or 2001:db8::1")


def _family(node: Node, version: int, automatic: str, gateways: Node) -> tuple[str, str, str]:
    """The address, its mask or the length of its prefix, and the gateway."""
    word = node.get(str, automatic).strip().lower()
    own = [address for address in map(_address, gateways.items()) if address.version == version]
    if len(own) > (word not in (automatic, "off")):
        gateways.refuse(f"give one for IPv{version} at most, and only with a fixed address")
    nowhere, example = ("0.0.0.0", "192.168.1.2/24") if version == 4 else ("::", "2001:db8::2/64")
    if word in (automatic, "off"):
        return word, nowhere, nowhere
    try:
        fixed = ipaddress.ip_interface(word if "/" in word and "%" not in word else "")
    except ValueError:
        fixed = None
    if not fixed or fixed.version != version:
        node.refuse(f'must be "{automatic}", "off", or like "{example}"')
    if own and own[0] not in fixed.network and not own[0].is_link_local:
        gateways.refuse(f"{own[0]} is not in {fixed.network}")
    size = fixed.netmask if version == 4 else fixed.network.prefixlen
    return str(fixed.ip), str(size), str(own[0]).partition("%")[0] if own else nowhere


def read_network(node: Node) -> Network | None:
    node.only("interface", "ipv4", "ipv6", "gateways", "resolvers", "hostname")
    if not node:
        return None
    interface = node["interface"].get(str, "eth0").strip()
    if not re.fullmatch(r"[a-z][a-z0-9]{0,14}", interface):
        node["interface"].refuse('must be the kernel\'s name for it, like "eth0"')
    resolvers = tuple(str(_address(item)) for item in node["resolvers"].items())
    if len(resolvers) > _MOST_RESOLVERS:
        node["resolvers"].refuse(f"libc asks {_MOST_RESOLVERS} at most")
    ipv4 = _family(node["ipv4"], 4, "dhcp", node["gateways"])
    ipv6 = _family(node["ipv6"], 6, "auto", node["gateways"])
    return Network(ipv4[0], (interface, *ipv4, *ipv6), resolvers)


def write_network(tree: Tree, network: Network) -> None:
    tree.add_file("/etc/sysweir/network", Job(network.settings, "/").encode(), Entry(0o644))
    if network.resolvers:
        text = "".join(f"nameserver {address}\n" for address in network.resolvers)
        tree.add_file("/etc/resolv.conf", text.encode(), Entry(0o644))
    elif network.ipv4 == "dhcp":
        tree.add_link("/etc/resolv.conf", "/run/resolv.conf")
