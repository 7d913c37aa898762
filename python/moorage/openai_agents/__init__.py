"""Moorage's sandboxes for the OpenAI Agents SDK. See docs/openai-agents.md."""

from importlib.util import find_spec

if find_spec("agents") is None:
    raise ImportError("moorage.openai_agents needs the extra: install moorage[openai-agents]")

from ._client import MoorageSandboxClient, MoorageSandboxClientOptions
from ._session import MoorageSandboxSession, MoorageSandboxSessionState
from ._tools import function_tools

__all__ = [
    "MoorageSandboxClient",
    "MoorageSandboxClientOptions",
    "MoorageSandboxSession",
    "MoorageSandboxSessionState",
    "function_tools",
]
