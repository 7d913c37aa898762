"""The real agents, in bubblewrap, against the scripted model and with no other network."""

import functools
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest
from command import AGENTS_HOME, ROOT, install_agent, wait_until
from peers import Editor, Peer

sys.path.insert(0, str(ROOT / "tests" / "rigs"))
from model import CLOSING, FAILURE, Model

pytestmark = pytest.mark.slow

KEY = "dummy-key-0123456789"
VARIABLES = {
    "claude": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
    "codex": ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"),
    "opencode": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""),
}


def offline(test):
    """Installs the agent, then runs the test in namespaces that have only a loopback."""

    @functools.wraps(test)
    def run(**fixtures):
        if "MOORAGE_TEST_OFFLINE" in os.environ:
            return test(**fixtures)
        install_agent(fixtures["agent"], fixtures["tmp_path"])
        bwrap = "bwrap --dev-bind / / --unshare-net --unshare-pid --proc /proc --die-with-parent"
        name = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0].partition("::")[2]
        inner = [sys.executable, "-m", "pytest", "-q", f"{test.__code__.co_filename}::{name}"]
        if os.geteuid() == 0:  # bwrap covers parts of root's /proc, and so no user could mount one
            inner = ["sh", "-c", 'mount -t proc proc /proc && exec "$@"', "sh", *inner]
        scratch = f"--basetemp={fixtures['tmp_path']}/inner"
        env = {**os.environ, "MOORAGE_TEST_OFFLINE": "1"}
        assert subprocess.run([*bwrap.split(), *inner, scratch], env=env).returncode == 0

    return run


@pytest.fixture(params=VARIABLES)
def agent(request):
    return request.param


@pytest.fixture
def model(moorage, agent):
    key, url, suffix = VARIABLES[agent]
    moorage.home.mkdir()
    (moorage.home / "agents").symlink_to(AGENTS_HOME / "agents")
    with Model() as server:
        moorage.env.update({key: KEY, url: server.url + suffix})
        yield server


def run_line(agent, tmp_path):
    project = shutil.copytree(ROOT / "examples" / "sample", tmp_path / "project")
    options = ["--agent", agent, "--copy", project]
    return ["run", *options, "--session", "fix", "--turn", "t1", "Fix the failing test"]


def requests_in(events):
    asked = "session/request_permission"
    return [event for event in events if event["message"].get("method") == asked]


def check_outcome(moorage, model, result):
    assert result["status"] == "completed"
    assert result["text"].strip().endswith(CLOSING)
    assert "MODE_UPDATE" not in result["text"]
    assert not result.get("refusals"), "the agent's own traffic would drown the useful ones"
    [sandbox] = moorage.json("sandbox", "ls")
    assert moorage.sh(sandbox["id"], "sh test.sh").startswith("PASS")
    patch = moorage.run("diff", "fix").stdout
    assert patch.count(b"diff --git") == 1 and b"+echo $(($1 + $2))" in patch

    events = moorage.json("events", "fix")
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [event["message"].get("method") for event in events].count("session/prompt") == 1
    assert {request.key for request in model.requests} == {KEY}
    assert KEY not in str(events)
    assert sandbox["allow_hosts"] == [model.url.removeprefix("http://")]
    # The home holds the store, the journal and all of the sandbox's files.
    assert list(moorage.home.glob("*.db"))
    assert subprocess.run(["grep", "-rlD", "skip", KEY, moorage.home]).returncode == 1
    variables = moorage.sh(sandbox["id"], "cat /proc/*/environ; true")
    assert "moorage-placeholder" in variables and KEY not in variables
    return events


@pytest.mark.parametrize("agent", ["claude"])
@offline
def test_an_editor_is_killed_while_the_agent_asks(moorage, agent, model, tmp_path):
    project = shutil.copytree(ROOT / "examples" / "sample", tmp_path / "project")
    first = Editor(moorage, project, "--agent", agent)
    modes = first.opened["result"]["modes"]["availableModes"]
    assert any(mode["name"] != mode["id"] for mode in modes)
    first.begin("Fix the failing test")
    first.until(lambda message: message.get("method") == "session/request_permission")
    first.process.kill()

    second = Peer(moorage, "acp")
    second.ask("session/load", sessionId=first.session, cwd=str(project), mcpServers=[])
    text = ""
    while CLOSING not in text:
        message = second.until(lambda message: "params" in message)
        params = message["params"]
        if message["method"] == "session/request_permission":
            allow = next(o["optionId"] for o in params["options"] if o["kind"] == "allow_once")
            second.send(id=message["id"], result={"outcome": {"optionId": allow}})
        elif params.get("update", {}).get("sessionUpdate") == "agent_message_chunk":
            text += params["update"]["content"]["text"]
    assert "$1 + $2" in (project / "add.sh").read_text()
    assert "'path': '/workspace" not in str(second.heard)


@offline
def test_the_host_is_killed_while_the_agent_asks(moorage, agent, model, tmp_path):
    line = run_line(agent, tmp_path)
    keyboard, terminal = pty.openpty()
    host = moorage.start(*line, stdin=terminal, stdout=terminal, stderr=terminal)

    def is_waiting():
        assert host.poll() is None, os.read(keyboard, 65536)
        return [session["status"] for session in moorage.json("sessions")] == ["waiting"]

    wait_until(is_waiting, 180)
    host.kill()
    assert host.wait() == -9
    assert moorage.run("diff", "fix").stdout == b""

    answers = 0
    while (result := moorage.json(*line, status=None)[-1]["result"])["status"] == "waiting":
        moorage.run("answer", "fix", "allow")
        answers += 1
    events = check_outcome(moorage, model, result)
    assert answers == len(requests_in(events)) == (1 if agent == "codex" else 3)


@offline
def test_under_allow_the_agent_finishes_with_no_host(moorage, agent, model, tmp_path):
    model.pause = 0.5
    moorage.abandon(*run_line(agent, tmp_path)[1:], "--permissions", "allow", timeout=180)
    [sandbox] = moorage.json("sandbox", "ls")
    # `exec` does not take up the session, so nobody answers the agent meanwhile.
    moorage.sh(sandbox["id"], "until sh test.sh; do sleep 0.2; done")
    wait_until(lambda: any("PASS: 2" in str(request.body) for request in model.requests), 120)
    result = moorage.json("attach", "fix")[-1]["result"]
    assert requests_in(check_outcome(moorage, model, result)) == []


@offline
def test_the_agent_and_its_own_sandbox_work_within_ours(any_user, agent, tmp_path):
    (shared := any_user.home / "agents").mkdir(parents=True)
    owner = any_user.home.parent.stat()
    os.chown(any_user.home, owner.st_uid, owner.st_gid)
    if os.geteuid() == 0:  # another user could not follow a link there
        subprocess.run(["mount", "--bind", AGENTS_HOME / "agents", shared], check=True)
    else:
        shared.rmdir()
        shared.symlink_to(AGENTS_HOME / "agents")
    key, url, suffix = VARIABLES[agent]
    own_sandbox = """{"sandbox": {"enabled": true, "allowUnsandboxedCommands": false}}"""
    setup = f"mkdir .claude && echo '{own_sandbox}' >.claude/settings.json"
    project = shutil.copytree(ROOT / "examples" / "sample", any_user.home.parent / "project")
    line = ["run", "--agent", agent, "--copy", project, "--setup", setup, "--session", "fix"]
    try:
        with Model() as model:
            model.task.test = "readlink /proc/self/ns/user; sh test.sh"
            any_user.env.update({key: KEY, url: model.url + suffix})
            line += ["--turn", "t1", "Fix the failing test"]
            while any_user.json(*line, status=None)[-1]["result"]["status"] == "waiting":
                any_user.run("answer", "fix", "allow")
        [sandbox] = any_user.json("sandbox", "ls")
        ours = any_user.sh(sandbox["id"], "readlink /proc/self/ns/user").strip()
        seen = str([request.body for request in model.requests])
        assert "PASS: 2" in seen
        namespaces = set(re.findall(r"user:\[\d+]", seen))
        assert namespaces and (ours not in namespaces) == (agent in ("claude", "codex"))
    finally:
        if os.geteuid() == 0:
            subprocess.run(["umount", "--lazy", shared], check=True)


@offline
def test_an_idle_agent_ends_and_needs_no_key_to_come_back(moorage, agent, model, tmp_path):
    moorage.run(
        *run_line(agent, tmp_path), "--permissions", "allow", "--keep-alive", 2, timeout=180
    )
    wait_until(lambda: moorage.json("sessions")[0]["status"] == "stopped")
    del moorage.env[VARIABLES[agent][0]]
    again = moorage.json("run", "--session", "fix", "--agent", agent, "Again", timeout=180)[-1]
    assert again["result"]["restored"] in ("resumed", "loaded")
    assert {request.key for request in model.requests} == {KEY}


@offline
def test_an_error_of_the_model_fails_the_turn(moorage, agent, model, tmp_path):
    line = ["run", "--agent", agent, "[model-error]"]
    result = moorage.json(*line, status=1, timeout=180)[-1]["result"]
    assert result["status"] == "failed"
    assert FAILURE in result["error"]["message"]
    assert not result["error"]["retryable"]


@offline
def test_the_conversation_outlives_the_agent_and_its_sandbox(moorage, agent, model, tmp_path):
    def take_turn(session, prompt, *options):
        del model.requests[:]
        result = moorage.json("run", "--session", session, *options, prompt, timeout=180)[-1]
        assert result["result"]["restored"] in ("resumed", "loaded")
        return [str(request.body) for request in model.requests if prompt in str(request.body)]

    moorage.run(*run_line(agent, tmp_path), "--permissions", "allow", timeout=180)
    [sandbox] = moorage.json("sandbox", "ls")
    moorage.sh(sandbox["id"], "kill -9 -1", status=None)
    assert any(CLOSING in body for body in take_turn("fix", "Second prompt"))

    snapshot = moorage.run("sandbox", "snapshot", sandbox["id"]).stdout.decode().strip()
    moorage.run("sandbox", "rm", sandbox["id"])
    rebuilt = moorage.sandbox("--from-snapshot", snapshot)
    seen = take_turn("fix", "Third prompt", "--sandbox", rebuilt, "--agent", agent)
    assert any(CLOSING in body and "Second prompt" in body for body in seen)

    for name in VARIABLES[agent][:2]:  # the fork gets the key and its URL from the gateway
        del moorage.env[name]
    moorage.run("fork", "fix", "--session", "other", timeout=180)
    assert any("Third prompt" in body for body in take_turn("other", "Fourth prompt"))
    said = [e["message"].get("params", {}).get("update", {}) for e in moorage.json("events", "fix")]
    assert [update.get("sessionUpdate") for update in said].count("user_message_chunk") == 0
