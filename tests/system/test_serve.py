"""`moorage mcp` and `moorage acp`, line by line. tests/adapters has their official clients."""

import json
import os
import select
import subprocess
from pathlib import Path

import pytest
from command import wait_until
from peers import Editor, Peer

STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    return folder


def test_mcp_versions_and_bad_messages(moorage):
    peer = Peer(moorage, "mcp", "--provider", "local")
    versions = {"2025-06-18": "2025-06-18", "2025-03-26": "2024-11-05", "3000": "2025-11-25"}
    for asked, agreed in versions.items():
        assert peer.ask("initialize", protocolVersion=asked)["result"]["protocolVersion"] == agreed
    found = peer.ask("server/discover", _meta=STATELESS)["result"]
    assert found["resultType"] == "complete"
    refusal = peer.ask("tools/list", _meta=dict.fromkeys(STATELESS, "1900-01-01"))["error"]
    assert (refusal["code"], refusal["data"]["supported"]) == (-32022, found["supportedVersions"])
    assert peer.ask("resources/list")["error"]["code"] == -32601
    assert peer.ask("tools/call", name="fly")["error"]["code"] == -32602
    assert peer.ask("tools/call", name="read_file", arguments={"path": 1})["result"]["isError"]

    for line, number, code in [
        (b"{oops", None, -32700),
        (b"[]", None, -32600),
        (b'{"id":"a","method":"ping"}', "a", -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', None, -32600),
        (b'{"id":"deep","params":' + b"[" * 1000, "deep", -32700),
        (b'{"id":"long","params":"' + b"x" * (65 << 20) + b'"}', "long", -32600),
    ]:
        peer.write(line + b"\n")
        assert peer.reply(number)["error"]["code"] == code
    peer.write(b'\xef\xbb\xbf\r\n\n{"jsonrpc":"2.0","method":"unknown"}\n')
    peer.write(b'{"jsonrpc":"2.0","id":0,"method":"ping"}\r\n')
    assert peer.until(bool) == {"jsonrpc": "2.0", "id": 0, "result": {}}
    peer.leave()
    assert moorage.json("sandbox", "ls") == []


def test_mcp_cancels_a_call_and_tidies_up_on_sigterm(moorage, tmp_path):
    peer = Peer(moorage, "mcp", "--provider", "local")
    pid = tmp_path / "pid"
    arguments = {"command": f"echo $$ >{pid}; exec sleep 600"}
    call = peer.start("tools/call", name="run_command", arguments=arguments)
    sleeper = Path("/proc", wait_until(lambda: pid.exists() and pid.read_text().strip()))
    peer.send(method="notifications/cancelled", params={"requestId": call})
    wait_until(lambda: not sleeper.exists())
    ping = peer.ask("ping")
    assert peer.heard == [ping]
    peer.process.terminate()
    assert peer.process.wait(60) == 0
    assert moorage.json("sandbox", "ls") == []


def test_mcp_keeps_a_sandbox_that_has_changes(moorage, project):
    peer = Peer(moorage, "mcp", "--copy", project)
    peer.ask("tools/call", name="write_file", arguments={"path": "a", "content": "work"})
    peer.leave()
    [kept] = moorage.json("sandbox", "ls")
    assert kept["id"].encode() in peer.process.stderr.read()
    moorage.run("apply", kept["id"])
    assert (project / "a").read_text() == "work"


def test_mcp_tidies_up_after_sigkill(moorage, project):
    busy, idle = (Peer(moorage, "mcp", "--copy", project) for _ in range(2))
    busy.ask("tools/call", name="write_file", arguments={"path": "a", "content": "work"})
    idle.ask("ping")
    for peer in (busy, idle):
        children = Path(f"/proc/{peer.process.pid}/task/{peer.process.pid}/children").read_text()
        lines = [Path("/proc", child, "cmdline") for child in children.split()]
        [heir] = [line for line in lines if b"--if-unchanged" in line.read_bytes()]
        handle = os.pidfd_open(int(heir.parent.name))
        peer.process.kill()
        assert select.select([handle], [], [], 60)[0]
        os.close(handle)
    [kept] = moorage.json("sandbox", "ls")
    assert moorage.sh(kept["id"], "cat a") == "work"


@pytest.mark.parametrize("reason", ["refusal", "max_tokens", "max_turn_requests"])
def test_an_editor_hears_why_a_turn_stopped_short(moorage, project, reason):
    editor = Editor(moorage, project, *moorage.scripted(provider="local"))
    assert editor.reply(editor.begin(f"stop {reason}"))["result"]["stopReason"] == reason
    assert moorage.json("attach", editor.session, status=1)[-1]["result"]["status"] == "failed"


def test_paths_are_mapped_and_edits_reach_the_project(moorage, project):
    editor = Editor(moorage, project, *moorage.scripted())
    uri = (project / "a b").as_uri()
    link = {"type": "resource_link", "name": "a", "uri": f"{uri}#L1"}
    embedded = {"type": "resource", "resource": {"uri": f"{project.as_uri()}2/x", "text": "two"}}
    paths = ["/workspace/a", "/workspace/../etc/passwd", "/workspace2/a"]
    call = {
        "sessionUpdate": "tool_call",
        "locations": [{"path": path} for path in paths],
        "content": [{"type": "diff", "path": path, "newText": "/workspace/a"} for path in paths],
    }
    line = {"jsonrpc": "2.0", "method": "session/update", "params": {"update": call}}
    editor.say(f"sh echo edited >a; raw {json.dumps(line)}", link, embedded)
    assert (project / "a").read_text() == "edited\n"
    [shown] = editor.updates("tool_call")
    assert shown["locations"] == [{"path": f"{project}/a"}]
    assert shown["content"] == [{"type": "diff", "path": f"{project}/a", "newText": "/workspace/a"}]
    log = moorage.run("events", editor.session, "--json").stdout.decode()
    assert "file:///workspace/a%20b#L1" in log
    assert f"{project.as_uri()}2/x" in log

    failed = editor.reply(editor.begin("stderr out of luck; crash 3"))["error"]
    assert "out of luck" in failed["message"]
    assert editor.say("say again") == "again"
    editor.heard.clear()
    editor.ask("session/load", sessionId=editor.session, cwd=str(project), mcpServers=[])
    said = [update["content"] for update in editor.updates("user_message_chunk")]
    assert said[0] == link
    assert "restarted" not in str(said)

    editor.ask("session/new", cwd=f"{project}/", mcpServers=[])
    editor.leave()
    assert [session["id"] for session in moorage.json("sessions")] == [editor.session]
    assert len(moorage.json("sandbox", "ls")) == 1


def test_a_cancel_follows_its_prompt_and_a_cancelled_request_ends_its_turn(moorage, project):
    editor = Editor(moorage, project, *moorage.scripted(provider="local"))
    prompt = editor.begin("hang")
    editor.send(method="session/cancel", params={"sessionId": editor.session})
    assert editor.reply(prompt)["result"]["stopReason"] == "cancelled"

    prompt = editor.begin("say waiting; hang")
    editor.until(lambda message: "waiting" in str(message))
    editor.send(method="$/cancel_request", params={"requestId": prompt})
    assert editor.reply(prompt)["error"]["code"] == -32800
    assert "[decline:" in editor.say("question Which?")
    assert editor.say("sh pwd").strip() == str(project)
    assert editor.ask("session/prompt", sessionId="none", prompt=[])["error"]["code"] == -32002
    elsewhere = editor.ask("session/load", sessionId=editor.session, cwd="/tmp")
    assert "another folder" in elsewhere["error"]["message"]
    assert editor.ask("session/new", cwd="relative")["error"]["code"] == -32602


def test_an_agent_that_cannot_start_is_explained(moorage, project):
    command = ["--provider", "local", "--agent-command", "echo no licence >&2; exit 1"]
    assert "no licence" in Editor(moorage, project, *command).opened["error"]["message"]
    assert moorage.json("sandbox", "ls") == []


def test_a_copy_is_kept_in_step(moorage, project):
    subprocess.run(["git", "init", "-q", project], check=True)
    files = {"a": "a\n", "b": "b\n", "gone": "", ".gitignore": ".env\n", ".env": "hidden"}
    files |= {".git/info/exclude": "private*\n", "private [1]": "hidden"}
    for name, text in files.items():
        (project / name).write_text(text)
    copying = ["--project", "copy", "--setup", "echo made >made"]
    editor = Editor(moorage, project, *moorage.scripted(provider="local"), *copying)

    (project / "new").write_text("mine")
    edits = "rm gone && echo '!.env' >.gitignore && printf '\\0' >'b i n'"
    assert editor.say(f"sh cat new && {edits}") == "mine"
    assert (project / "b i n").read_bytes() == b"\0"
    assert not (project / "gone").exists()
    assert editor.say("sh cat .env private* 2>/dev/null") == ""

    prompt = editor.begin("ask edit; sh echo agent >a && echo agent >b")
    request = editor.until(lambda message: message.get("method") == "session/request_permission")
    (project / "a").write_text("user\n")
    editor.send(id=request["id"], result={"outcome": {"outcome": "selected", "optionId": "yes"}})
    editor.reply(prompt)
    [clash] = project.glob("moorage-conflict-*.patch")
    assert clash.name in str(editor.heard)
    assert "+agent" in clash.read_text()
    assert [(project / name).read_text() for name in "ab"] == ["user\n", "agent\n"]
    assert editor.say("sh cat a") == "user\n"

    editor.leave()
    [sandbox] = moorage.json("sandbox", "ls")
    moorage.run("sandbox", "rm", sandbox["id"])
    assert list((moorage.home / "mirrors").iterdir()) == []


def test_by_default_the_agent_is_contained(moorage, project, tmp_path):
    def git(*args):
        env = {**moorage.env, "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(["git", "-C", project, *args], env=env, text=True)

    (tmp_path / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    git("init", "-q")
    git("config", "core.hooksPath", "hooks")
    (project / ".gitignore").write_text(".env*\n")
    (project / ".env").write_text("hidden")
    editor = Editor(moorage, project, *moorage.scripted())
    steps = [
        f"git config core.fsmonitor 'touch {tmp_path}/ran #'",
        "mkdir hooks .git/hooks && touch hooks/pre-commit .git/hooks/pre-commit .envrc fine",
        "git add -f . && git commit -qm work && git log --format=%an",
        "ln -s /etc out && rm .gitignore",
    ]
    assert editor.say(f"sh {' && '.join(steps)}") == "Ada\n"
    assert "stay in the sandbox" in editor.updates("tool_call")[0]["title"]
    assert editor.say("sh cat .env 2>/dev/null") == ""
    assert git("status", "--porcelain", "--ignored") == "?? .gitignore\n?? fine\n!! .env\n"
    assert not (tmp_path / "ran").exists() and not (project / ".git/hooks/pre-commit").exists()
    (project / ".gitignore").unlink()
    assert editor.say("sh cat .env 2>/dev/null") == ""


def test_a_mount_is_there_for_the_asking(moorage, project):
    (project / ".gitignore").write_text(".env\n")
    (project / ".env").write_text("shared")
    editor = Editor(moorage, project, *moorage.scripted(), "--project", "mount")
    assert editor.say("sh cat .env") == "shared"
