"""The common base of the stand-ins for hosted services. Each runs on loopback, in threads."""

from .faults import Faults
from .machine import Machine
from .proxy import Proxy
from .server import Refusal, Reply, Request, Server, make_certificate, route, sse

__all__ = [
    "Faults",
    "Machine",
    "Proxy",
    "Refusal",
    "Reply",
    "Request",
    "Server",
    "make_certificate",
    "route",
    "sse",
]
