"""Which addresses are public: neither this machine nor a network that it is on."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

import ifaddr

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

PORTS = (80, 443)
GLOBAL_UNICAST = IPv6Network("2000::/3")
NAT64 = IPv6Network("64:ff9b::/96")
# Public by the book, and yet local: Azure's host agent, and ranges that older Pythons take for global.
LOCAL = [ip_network(text) for text in ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "2002::/16", "2001::/32")]


def own_networks() -> list[Network]:
    """A server's own address is often public, and so is every address on an IPv6 LAN."""
    addresses = [ip for adapter in ifaddr.get_adapters() for ip in adapter.ips]
    return [ip_network((a.ip if isinstance(a.ip, str) else a.ip[0], a.network_prefix), strict=False) for a in addresses]


def is_public(address: Address, own: Iterable[Network]) -> bool:
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in NAT64:
            address = IPv4Address(address.packed[-4:])
        elif address not in GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in n for n in (*LOCAL, *own))
