"""Coding agents in sandboxes, with conversations that outlive their host.

Start with `Client`, or `AsyncClient` for asyncio.
"""

try:
    from . import _native
except ImportError as error:
    raise ImportError(
        f"Moorage cannot load its native library: {error}. Install the system library named there "
        "(on Debian or Ubuntu: libcurl4 libyajl2 zlib1g libsqlite3-0 libarchive13 libsodium23 "
        "libyaml-0-2), "
        "or build Moorage again on this machine with `pip install --force-reinstall`."
    ) from error

from ._handles import *  # noqa: F403
from ._tools import tool as tool
from ._types import *  # noqa: F403

__version__ = _native.version()
