"""Which account on this machine is at the other end of a connection. Only Linux will say."""

import ipaddress
import os
import socket
import struct
import sys
from contextlib import suppress

Address = tuple[str, int]

# From linux/sock_diag.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_HEADER = struct.Struct("=IHHII")  # Length, type, flags, sequence, sender.
_WANTED = struct.Struct("=BBxxI")  # Family, protocol, states.
_SOCKET = struct.Struct("!HH16s16s4x8s")  # Both ports, both addresses, no cookie.
_OWNER = struct.Struct("=80xII")  # In the reply: user id and inode.


def is_own_account(client: Address, server: Address) -> bool | None:
    """Whether the caller is this process's user or root. None if the system will not say."""
    if sys.platform == "linux":
        with suppress(OSError):
            user, inode = _owner(client, server)
            # A socket that its owner has closed passes for root's.
            return bool(inode) and user in (os.geteuid(), 0)
    return None


def tells_accounts(host: str) -> bool:
    """Found by trying, since some sandboxes look like Linux and do not."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with (
        socket.create_server((host, 0), family=family) as listener,
        socket.create_connection(server := listener.getsockname()[:2]) as caller,
    ):
        return bool(is_own_account(caller.getsockname()[:2], server))


def _owner(client: Address, server: Address) -> tuple[int, int]:
    source, target = (ipaddress.ip_address(host) for host, _ in (client, server))
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    body = _WANTED.pack(family, socket.IPPROTO_TCP, 0xFFFFFFFF)
    body += _SOCKET.pack(client[1], server[1], source.packed, target.packed, b"\xff" * 8)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(1)
        kernel.send(_HEADER.pack(_HEADER.size + len(body), _SOCK_DIAG_BY_FAMILY, 1, 0, 0) + body)
        reply = kernel.recv(4096)
    if _HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        raise OSError("the kernel knows no such socket")
    user, inode = _OWNER.unpack_from(reply)
    return user, inode
