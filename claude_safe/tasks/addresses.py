"""Which addresses are public: neither this machine nor a network that it is on."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface, IPv6Network, ip_interface, ip_network

import ifaddr

Address = IPv4Address | IPv6Address
Interface = IPv4Interface | IPv6Interface

METADATA = ("168.63.129.16", "100.100.100.200", "fd00:ec2::254")  # those that are not link-local
GLOBAL_UNICAST = IPv6Network("2000::/3")
NAT64 = IPv6Network("64:ff9b::/96")
# Public by the book, and yet local: Azure's host agent, and ranges that older Pythons take for global.
LOCAL = [ip_network(text) for text in ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "2002::/16", "2001::/32")]


def own_networks() -> list[Interface]:
    """A server's own address is often public, and so is every address on an IPv6 LAN."""
    addresses = [ip for adapter in ifaddr.get_adapters() for ip in adapter.ips]
    return [ip_interface((a.ip if isinstance(a.ip, str) else a.ip[0], a.network_prefix)) for a in addresses]


def _plain(address: Address) -> Address:
    is_wrapped = isinstance(address, IPv6Address) and (address.ipv4_mapped or address in NAT64)
    return IPv4Address(address.packed[-4:]) if is_wrapped else address


def is_public(address: Address, own: Iterable[Interface]) -> bool:
    address = _plain(address)
    if address.version == 6 and address not in GLOBAL_UNICAST:
        return False
    nearby = (*LOCAL, *(interface.network for interface in own))
    return address.is_global and not address.is_multicast and not any(address in network for network in nearby)


def is_here(address: Address, own: Iterable[Interface]) -> bool:
    """This machine, or what speaks for it, as a cloud's metadata service does."""
    address = _plain(address)
    is_special = address.is_loopback or address.is_unspecified or address.is_link_local or str(address) in METADATA
    return is_special or any(address == interface.ip for interface in own)
