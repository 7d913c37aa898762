"""The core's ready-made tools, as the SDK's function tools."""

from agents import FunctionTool, Tool

from .. import AsyncSandbox, ToolDefinition


async def function_tools(sandbox: AsyncSandbox, *, max_output: int | None = None) -> list[Tool]:
    """Moorage's ready-made tools, working in this sandbox, for an ordinary `Agent`."""

    def adapt(tool: ToolDefinition) -> Tool:
        async def invoke(_context: object, arguments: str) -> str:
            output = await sandbox.call_tool(tool.name, arguments=arguments, max_output=max_output)
            return output.text

        # A strict schema would make every argument required.
        return FunctionTool(
            tool.name, tool.description, tool.schema, invoke, strict_json_schema=False
        )

    return [adapt(tool) async for tool in sandbox.tool_definitions()]
