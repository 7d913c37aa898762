#!/usr/bin/env python3
"""A scripted model on 127.0.0.1, so that real agents can be tested with no API key.

It speaks four streaming APIs: Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and
Gemini. Whatever the prompt, it runs `sh test.sh`, reads add.sh, changes `$1 - $2` to `$1 + $2`
with the agent's own edit tool, runs the test again and says CLOSING. It does not judge the
results, so check the workspace rather than its word. A prompt that contains FAIL_MARKER gets an
HTTP 400. One that starts with `[call SERVER TOOL {ARGUMENTS}]` has it call that MCP tool instead,
and say what came back. Set a model's `task` to have it test and edit another project.

    python3 model.py --port 0 --pause 0.5       # prints the port, then serves

    with Model() as model:
        ...                                     # point an agent at model.url
        assert model.requests[0].key == "dummy"

Agents retry, and ask for titles on the side, so each reply depends only on its request.
"""

import argparse
import contextlib
import json
import re
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAIL_MARKER = "[model-error]"
FAILURE = "The scripted model refuses this prompt."
CLOSING = "Fixed: add.sh subtracted instead of adding. The test passes now."
TITLE = "Fix the failing test"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
TOTAL_TOKENS = INPUT_TOKENS + OUTPUT_TOKENS


@dataclass
class Task:
    """The command that tests, and the text in a file to replace between its two runs."""

    test: str = "sh test.sh"
    file: str = "add.sh"
    bug: str = "$1 - $2"
    fix: str = "$1 + $2"
    shell: str | None = None  # the tool to run commands with, even if it is not offered


@dataclass
class Request:
    path: str
    headers: dict  # names in lower case
    body: dict

    @property
    def key(self):
        """The credential, from whichever header carries it."""
        for name in ("x-api-key", "x-goog-api-key", "authorization"):
            if name in self.headers:
                return self.headers[name].removeprefix("Bearer ")
        return None


@dataclass
class Reply:
    text: str
    tool: str | None = None
    arguments: dict | str | None = None  # a string for a free-form tool

    def chunks(self):
        return re.findall(r"(?:\S+\s*){1,3}", self.text)


# The script. A history is a list of (role, text); a role is "user", "assistant" or "tool".


def patch(task, results):
    """A patch replaces whole lines, so it needs the line that the second step read."""
    line = next(
        (line for line in "\n".join(results[1:2]).splitlines() if task.bug in line), task.bug
    )
    line = re.sub(r"^\d+: ", "", line)  # opencode numbers what it reads
    change = f"@@\n-{line}\n+{line.replace(task.bug, task.fix)}"
    return f"*** Begin Patch\n*** Update File: {task.file}\n{change}\n*** End Patch\n"


def claude_calls(task, _tools, _results):
    return (
        ("Bash", {"command": task.test, "description": "Run the test"}),
        ("Read", {"file_path": task.file}),
        ("Edit", {"file_path": task.file, "old_string": task.bug, "new_string": task.fix}),
    )


def codex_calls(task, _tools, results):
    return (
        ("exec_command", {"cmd": task.test}),
        ("exec_command", {"cmd": f"cat {task.file}"}),
        ("apply_patch", patch(task, results)),
    )


def codex_script_calls(task, tools, results):
    """With its newer models, codex offers the same tools only from inside JavaScript."""
    return [
        ("exec", f"const r = await tools.{name}({json.dumps(arguments)}); text(r?.output ?? r);")
        for name, arguments in codex_calls(task, tools, results)
    ]


def opencode_calls(task, tools, results):
    edit = ("edit", {"filePath": task.file, "oldString": task.bug, "newString": task.fix})
    return (
        ("bash", {"command": task.test, "description": "Run the test"}),
        ("read", {"filePath": task.file}),
        edit if "edit" in tools else ("apply_patch", {"patchText": patch(task, results)}),
    )


def gemini_calls(task, _tools, _results):
    edit = {
        "file_path": task.file,
        "instruction": "Add",
        "old_string": task.bug,
        "new_string": task.fix,
    }
    return (
        ("run_shell_command", {"command": task.test}),
        ("read_file", {"file_path": task.file}),
        ("replace", edit),
    )


# An agent is known by the name of its shell tool, since one agent may speak several APIs.
CALLS = {
    "Bash": claude_calls,
    "exec_command": codex_calls,
    "exec": codex_script_calls,
    "bash": opencode_calls,
    "run_shell_command": gemini_calls,
}


def this_turn(history):
    ends = [i for i, (role, text) in enumerate(history) if role == "assistant" and CLOSING in text]
    return history[ends[-1] + 1 :] if ends else history


def last_prompt(history):
    """Agents add context of their own as user text, wrapped in tags."""
    prompts = [text for role, text in history if role == "user" and not text.startswith("<")]
    return prompts[-1] if prompts else ""


def call_mcp(history, tools, server, tool, arguments):
    """Each agent has its own way to join the two names."""
    results = [text for role, text in this_turn(history) if role == "tool"]
    if results:
        return Reply(f"It said: {results[0]}\n{CLOSING}")
    name = next((name for name in tools if re.search(f"{server}_+{tool}$", name or "")), None)
    if name:
        return Reply("I'll ask.\n", name, json.loads(arguments))
    return Reply("I'll ask.\n", "exec", f"text(await tools.mcp__{server}__{tool}({arguments}));")


def decide(task, history, tools):
    """The next reply, or None for an HTTP 400."""
    calls = next((CALLS[name] for name in tools if name in CALLS), None)
    if tools and not calls:
        calls = CALLS.get(task.shell)
    prompt = last_prompt(history)
    wanted = re.match(r"\[call (\S+) (\S+) (\{.*\})\]", prompt)
    if wanted and tools:
        return call_mcp(history, tools, *wanted.groups())
    if not calls or "generate a very short title" in prompt:
        return Reply(TITLE)
    if FAIL_MARKER in prompt:
        return None
    results = [text for role, text in this_turn(history) if role == "tool"]
    test, read, edit = calls(task, tools, results)
    script = [
        Reply("I'll run the test first.\n", *test),
        Reply("It fails. Let me read add.sh.\n", *read),
        Reply("The operator is wrong.\n", *edit),
        Reply("Now the test again.\n", *test),
    ]
    return script[len(results)] if len(results) < len(script) else Reply(CLOSING)


# The APIs. Each reads a history and tool names from a request, and writes a reply as events.


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content):
    return "\n".join(block.get("text", "") for block in blocks(content))


class Messages:
    def history(self, body):
        for message in body["messages"]:
            for block in blocks(message["content"]):
                if block["type"] == "tool_result":
                    yield "tool", text_of(block.get("content"))
                elif block["type"] == "text":
                    yield message["role"], block["text"]

    def tools(self, body):
        return [tool.get("name") for tool in body.get("tools", [])]

    def events(self, body, reply):
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "content": []}
        message |= {"model": body["model"], "usage": usage}
        yield {"type": "message_start", "message": message}
        deltas = [{"type": "text_delta", "text": chunk} for chunk in reply.chunks()]
        yield from self.block(0, {"type": "text", "text": ""}, deltas)
        if reply.tool:
            call = {"type": "tool_use", "id": new_id("toolu"), "name": reply.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
            yield from self.block(1, call, [delta])
        stop = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
        yield {"type": "message_stop"}

    def block(self, index, start, deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}


class Responses:
    def history(self, body):
        for item in body["input"]:
            if item.get("type", "").endswith("_call_output"):
                yield "tool", text_of(item["output"])
            elif "content" in item and "role" in item:
                yield item["role"], text_of(item["content"])

    def tools(self, body):
        # Tools may also come as an input item, and grouped in namespaces.
        groups = [group for holder in [body, *body["input"]] for group in holder.get("tools", [])]
        return [tool.get("name") for group in groups for tool in group.get("tools", [group])]

    def events(self, body, reply):
        response = {"id": new_id("resp"), "created_at": int(time.time()), "model": body["model"]}
        yield {"type": "response.created", "response": response}
        message = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": []}
        yield self.item("added", 0, message)
        place = {"item_id": message["id"], "output_index": 0, "content_index": 0}
        for chunk in reply.chunks():
            yield {"type": "response.output_text.delta", "delta": chunk, **place}
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        yield self.item("done", 0, message | {"content": content})
        if reply.tool:
            call = self.call(reply)
            yield self.item("added", 1, call)
            yield self.item("done", 1, call | {"status": "completed"})
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["total_tokens"] = TOTAL_TOKENS
        yield {"type": "response.completed", "response": response | {"usage": usage}}

    def item(self, state, index, item):
        return {"type": f"response.output_item.{state}", "output_index": index, "item": item}

    def call(self, reply):
        call = {"id": new_id("fc"), "call_id": new_id("call"), "name": reply.tool}
        if isinstance(reply.arguments, str):
            return call | {"type": "custom_tool_call", "input": reply.arguments}
        return call | {"type": "function_call", "arguments": json.dumps(reply.arguments)}


class Chat:
    def history(self, body):
        for message in body["messages"]:
            yield message["role"], text_of(message.get("content"))

    def tools(self, body):
        return [tool["function"]["name"] for tool in body.get("tools", [])]

    def events(self, body, reply):
        head = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "model": body["model"]}
        deltas = [{"role": "assistant", "content": chunk} for chunk in reply.chunks()]
        if reply.tool:
            function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
            call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
            deltas.append({"tool_calls": [call]})
        for delta in deltas:
            yield head | {"choices": [{"index": 0, "delta": delta}]}
        last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tool else "stop"}
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        yield head | {"choices": [last], "usage": usage | {"total_tokens": TOTAL_TOKENS}}
        yield "[DONE]"


class Gemini:
    def history(self, body):
        for content in body["contents"]:
            role = "assistant" if content.get("role") == "model" else "user"
            for part in content["parts"]:
                if "functionResponse" in part:
                    yield "tool", json.dumps(part["functionResponse"])
                elif "text" in part:
                    yield role, part["text"]

    def tools(self, body):
        groups = body.get("tools", [])
        return [tool["name"] for group in groups for tool in group.get("functionDeclarations", [])]

    def events(self, _body, reply):
        parts = [{"text": chunk} for chunk in reply.chunks()]
        if reply.tool:
            parts.append({"functionCall": {"name": reply.tool, "args": reply.arguments}})
        for part in parts[:-1]:
            yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
        last = {"content": {"role": "model", "parts": parts[-1:]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        yield {"candidates": [last], "usageMetadata": usage | {"totalTokenCount": TOTAL_TOKENS}}


APIS = {
    "/messages": Messages(),
    "/responses": Responses(),
    "/chat/completions": Chat(),
    ":streamGenerateContent": Gemini(),
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        # Tests kill agents in mid-request all the time.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        # Told to "upgrade", codex gives up on WebSocket at once; any other status makes it retry.
        self.send_failure(426 if "Upgrade" in self.headers else 404, "Not scripted.")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Request(self.path, headers, body))
        path = self.path.partition("?")[0]
        api = next((api for suffix, api in APIS.items() if path.endswith(suffix)), None)
        if not api:
            self.send_failure(404, "Not scripted.")
        elif reply := decide(self.server.task, list(api.history(body)), api.tools(body)):
            time.sleep(self.server.pause)
            self.send_events(api.events(body, reply))
        else:
            self.send_failure(400, FAILURE)

    def send_failure(self, status, message):
        error = {"type": "invalid_request_error", "code": status, "message": message}
        data = json.dumps({"type": "error", "error": error}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def send_events(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())
            # Agents merge chunks that arrive together.
            time.sleep(0.01)

    def log_message(self, *_args):
        pass


class Model(ThreadingHTTPServer):
    """Serves from a thread inside a `with` block. `pause` is the seconds before each reply."""

    def __init__(self, port=0, pause=0.0, address="127.0.0.1"):
        super().__init__((address, port), Handler)
        self.port = self.server_address[1]
        self.url = f"http://{address}:{self.port}"
        self.pause = pause
        self.task = Task()
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_exception):
        self.shutdown()
        self.server_close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--port", type=int, default=0, help="0 picks a free one")
    parser.add_argument("--pause", type=float, default=0, help="seconds before each reply")
    options = parser.parse_args()
    model = Model(options.port, options.pause)
    print(model.port, flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        model.serve_forever()


if __name__ == "__main__":
    main()
