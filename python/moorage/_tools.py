"""Plain functions as host tools."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import cast

from ._types import Tool, ToolRequest, ToolResult


def tool(function: Callable[[ToolRequest], str | Awaitable[str]]) -> Tool:
    """Makes a `Tool` of a function that returns text. An async one needs an `AsyncClient`."""

    def call(request: ToolRequest) -> ToolResult:
        return ToolResult(text=cast(str, function(request)))

    async def call_async(request: ToolRequest) -> ToolResult:
        return ToolResult(text=await cast(Awaitable[str], function(request)))

    is_async = inspect.iscoroutinefunction(function)
    return cast(Tool, SimpleNamespace(call=call_async if is_async else call))
