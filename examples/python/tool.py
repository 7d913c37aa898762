"""Gives an agent a Python function to call: tool.py AGENT_COMMAND PROMPT"""

import sys

import moorage

PRICES = {"tea": "42 pence"}
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}


@moorage.tool
def price(request: moorage.ToolRequest) -> str:
    return PRICES[request.arguments["item"]]


with moorage.Client() as client:
    client.register_tool("price", "Looks up a price", price, schema=SCHEMA)
    sandbox = client.create_sandbox(provider="local")
    try:
        session = sandbox.create_session(tools=["price"], agent_command=sys.argv[1])
        print(session.prompt(sys.argv[2]).result().text)
    finally:
        sandbox.destroy()
