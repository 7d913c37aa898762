"""The other end of `moorage mcp` and `moorage acp`, a line at a time."""

import json
import subprocess


class Peer:
    def __init__(self, moorage, *args):
        self.process = moorage.start(*args, stdin=subprocess.PIPE)
        self.last_id = 0
        self.heard = []

    def write(self, line):
        self.process.stdin.write(line)
        self.process.stdin.flush()

    def send(self, **members):
        self.write(json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n")

    def start(self, method, **params):
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        return self.last_id

    def until(self, wanted):
        while True:
            self.heard.append(json.loads(self.process.stdout.readline()))
            if wanted(self.heard[-1]):
                return self.heard[-1]

    def reply(self, number):
        return self.until(lambda message: "method" not in message and message["id"] == number)

    def ask(self, method, **params):
        return self.reply(self.start(method, **params))

    def leave(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0


class Editor(Peer):
    def __init__(self, moorage, project, *args):
        super().__init__(moorage, "acp", *args)
        self.ask("initialize", protocolVersion=1)
        self.opened = self.ask("session/new", cwd=str(project), mcpServers=[])
        self.session = self.opened.get("result", {}).get("sessionId")

    def begin(self, script, *blocks):
        self.heard.clear()
        prompt = [*blocks, {"type": "text", "text": script}]
        return self.start("session/prompt", sessionId=self.session, prompt=prompt)

    def say(self, script, *blocks):
        reply = self.reply(self.begin(script, *blocks))
        assert reply.get("result", {}).get("stopReason") == "end_turn", reply
        return "".join(u["content"]["text"] for u in self.updates("agent_message_chunk"))

    def updates(self, kind):
        updates = [message.get("params", {}).get("update", {}) for message in self.heard]
        return [update for update in updates if update.get("sessionUpdate") == kind]
