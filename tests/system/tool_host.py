"""A host with one tool: tool_host.py hang|answer SANDBOX OPTIONS_AS_JSON. It prints each call."""

import json
import sys
import threading

import moorage

manner, sandbox, options = sys.argv[1:]


@moorage.tool
def price(request):
    print(json.dumps({"id": request.id, "arguments": request.arguments}), flush=True)
    if manner == "hang":
        threading.Event().wait()
    return "forty-two pence"


with moorage.Client() as client:
    schema = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
    client.register_tool("price", "Looks up a price", price, schema=schema)
    session = client.sandbox(sandbox).create_session(
        id="s", tools=["price"], permissions="allow", **json.loads(options)
    )
    call = 'host price {"item":"tea"}'
    turn = session.prompt(
        f"mcp {call}" if "agent_command" in options else f"[call {call}]", turn_id="t"
    )
    print(json.dumps({"text": turn.result().text}))
