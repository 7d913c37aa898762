import io
import json
import platform
import re
import subprocess
import tarfile

import pytest
import tomllib
from guest import SCRIPTS, guest  # noqa: F401

NPM = '#!/bin/sh\nmkdir -p "$3/node_modules/.bin" && touch "$3/node_modules/.bin/agent"\n'


def add_programs(guest, **programs):
    folder = guest.folder / "bin"
    folder.mkdir(exist_ok=True)
    for name, text in programs.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    guest.env["PATH"] = f"{folder}:{guest.env['PATH']}"
    return folder


def launch(guest, name, *args, **env):
    """Gives the command line and the variables with which the agent's program is started."""
    report = '#!/bin/sh\necho "${0##*/}" "$@"; env | tr -d "\\n "\n'
    folder = add_programs(guest, agent=report, **{"agent-acp": report})
    env |= {"program": str(folder / "agent-acp"), "moor_node": ""}
    return guest.run(name, *args, env=env).decode().split("\n")


@pytest.mark.parametrize(
    ("name", "acp", "terminal"),
    [
        ("agents/claude", "agent-acp", "agent-acp --cli"),
        ("agents/codex", "agent-acp", "agent"),
        ("agents/opencode", "agent-acp acp", "agent-acp"),
        ("agents/gemini", "agent-acp --acp", "agent-acp"),
    ],
)
def test_each_agent_starts_in_both_ways(guest, name, acp, terminal):
    assert [launch(guest, name)[0], launch(guest, name, "terminal")[0]] == [acp, terminal]


def test_a_profile_gets_the_agents_settings_and_history(guest):
    profile = guest.folder / "profile"
    profile.mkdir()
    (profile / "profile.toml").write_text("model = 'm'\n")
    (profile / "settings").write_text('"ui":{}')
    (profile / "denied").write_text('"b":2')
    env = {"MOORAGE_PROFILE": str(profile), "MOORAGE_LOGIN": "a-login", "CODEX_CONFIG": '{"a":{}} '}
    variables = launch(guest, "agents/codex", **env)[1]
    assert f"CODEX_HOME={profile}" in variables and "a-login" not in variables
    assert 'CODEX_CONFIG={"a":{},"b":2}' in variables
    assert tomllib.loads((profile / "config.toml").read_text())["model"] == "m"
    assert (profile / "auth.json").read_text() == "a-login"
    launch(guest, "agents/gemini", **env)
    assert {"ui", "privacy"} < set(json.loads((profile / ".gemini/settings.json").read_text()))


def test_an_agent_is_found_or_installed_inside(guest):
    target, sent = guest.folder / "target", guest.folder / "sent"
    (sent / "node-1").mkdir(parents=True)

    def facts():
        places = [target, sent, "/no", "/bin/sh", "/no"]
        output = guest.run("agents/find", ".bin/agent", ".bin/agent", *places)
        return set(output.decode().splitlines()) - {"libc=musl"}

    always = {f"machine={platform.machine()}", "loader=/bin/sh", f"folder={sent}/node-1"}
    add_programs(guest, npm=NPM, node="#!/bin/sh\necho v18.1.0\n")
    assert facts() == always
    folder = add_programs(guest, node="#!/bin/sh\necho v22.0.0\n")
    assert facts() == always | {f"node={folder}/node", f"npm={folder}/npm"}
    path = guest.run("agents/install_inside", "agent@1", ".bin/agent", target)
    assert facts() == {f"program={path.decode().strip()}"}


def test_a_shared_agent_appears_whole_or_not_at_all(guest):
    npm = add_programs(guest, npm=NPM, node='#!/bin/sh\nexec "$@"') / "npm"
    stage, target = guest.folder / "stage", guest.folder / "agents/agent-1"
    (runtime := target.parent / "node-1").mkdir(parents=True)
    (runtime / "bin").symlink_to(npm.parent)
    rest = [runtime / "bin/node", npm, stage, target, "x64", "glibc"]
    assert "left out" in guest.failure("agents/install_shared", "a", "other", *rest)
    assert not stage.exists() and not target.exists()
    guest.run("agents/install_shared", "a", ".bin/agent", *rest)
    assert (target / "bin/node").exists() and (target / "node_modules/.bin/agent").exists()


@pytest.mark.parametrize("npm", ["npm/package", "node/top/lib/node_modules/npm"])
def test_node_and_npm_become_one_folder(guest, npm):
    stage, target = guest.folder / "stage", guest.folder / "agents/node-1"
    for name in ("node/top/bin/node", "node/top/bin/npx", "node/top/LICENSE", f"{npm}/index.js"):
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).touch()
    guest.run("agents/install_node", stage, target)
    files = {str(path.relative_to(target)) for path in target.rglob("*") if path.is_file()}
    assert files == {"bin/node", "LICENSE", "npm/index.js"} and not stage.exists()


def test_the_hosts_libraries_become_a_node_of_their_own(guest):
    stage, target = guest.folder / "stage", guest.folder / "agents/node-1-libraries"
    listing = subprocess.check_output(["ldd", "/usr/bin/echo"], text=True)
    [loader] = re.findall(r"^\s*(/\S+)", listing, re.MULTILINE)
    line = ["agents/install_libraries", stage, target, loader]
    starter = SCRIPTS["mr_sh_agents_node_with_libraries"]
    assert "no libstdc++" in guest.failure(*line, "/usr/bin/echo", starter)
    assert not stage.exists() and not target.exists()
    guest.run(*line, "/usr/bin/apt-get", starter)  # which is in C++, as Node is
    assert {path.name for path in target.glob("lib/*")} == {"libstdc++.so.6", "libgcc_s.so.1"}
    (node := target.with_name("node-1") / "bin/node").parent.mkdir(parents=True)
    node.symlink_to("/usr/bin/echo")
    said = subprocess.check_output([target / "bin/node", "a b"], text=True)
    assert said == f"--require {target}/exec-path.cjs a b\n"


def tar_of(*names):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        for name in names:
            tar.addfile(tarfile.TarInfo(name))
    return packed.getvalue()


def test_a_sent_folder_appears_whole_or_not_at_all(guest):
    sent = guest.folder / "sent"
    (sent / ".part.99999999").mkdir(parents=True)  # of a script that was killed
    assert "cut short" in guest.failure("agents/receive", sent, "a", input=tar_of("a/first"))
    assert list(sent.iterdir()) == []
    for name in ("a/first", "a/late"):
        guest.run("agents/receive", sent, "a", input=tar_of(name, "complete"))
    assert sorted(sent.rglob("*")) == [sent / "a", sent / "a/first"]


def test_an_agent_gets_its_secrets(guest):
    (guest.folder / "secrets").write_text("export 'KEY=a b'\n")
    line = ["session/agent", guest.folder / "secrets", 'echo "$KEY|$#|$MOORAGE_PROFILE"']
    assert guest.run(*line) == b"a b|0|\n"
    assert guest.run(*line, "terminal", "p") == f"a b|1|{guest.folder}/p\n".encode()


def followed_by(guest, name, more, *args, **env):
    text = SCRIPTS["mr_sh_" + name.replace("/", "_")] + more
    line = [guest.shell, "-c", text, "sh", *args]
    return subprocess.run(line, env=guest.env | env, capture_output=True, check=True).stdout


def test_a_server_gets_only_the_secrets_that_it_names(guest):
    (guest.folder / "own").write_text("export 'A=one\n'\nexport 'B=two'\n")
    files = [guest.folder / "missing", guest.folder / "own"]
    assert followed_by(guest, "session/export_secrets", 'echo "$A|$B"', *files, "A") == b"one\n|\n"


def test_a_profile_replaces_the_last(guest):
    (guest.folder / "p/old").mkdir(parents=True)
    more = "put ~/p/a/b text; cd ~/p; ls; cat a/b"
    env = {"MOORAGE_PROFILE": str(guest.folder / "p")}
    assert followed_by(guest, "session/profile", more, **env) == b"a\ntext"


def test_runs_are_listed_and_removed(guest):
    runs = guest.folder / "runs"
    with open("/proc/self/stat") as file:
        stat = file.read()
    for name, started in (("live", stat.rpartition(") ")[2].split()[19]), ("dead", 1)):
        (runs / f"{name}.d").mkdir(parents=True)
        (runs / f"{name}.ndjson").touch()
        (runs / f"{name}.d/pid").write_text(f"{stat.split()[0]} {started}\n")
    assert guest.run("reaper/list_runs", runs) == b"-dead.ndjson\n+live.ndjson\n"
    guest.run("session/remove", runs)
    assert not runs.exists()


def test_a_tools_call_goes_to_the_journal_and_its_reply_to_the_agent(guest):
    journal = guest.folder / "journal"
    settings = [journal, guest.folder, 1000, '[{"name":"t"}]', "1.0", "new", "old=older"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with guest.start("tools/server", *settings, **pipes) as server:

        def send(method, **params):
            message = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
            server.stdin.write(json.dumps(message).encode() + b"\n")

        def ask(method, **params):
            send(method, **params)
            return json.loads(server.stdout.readline())

        assert ask("initialize", protocolVersion="old")["result"]["protocolVersion"] == "older"
        assert ask("tools/call", name="x" * 1000)["error"]["code"] == -32602
        send("tools/call", name="t")
        assert ask("tools/list")["result"] == {"tools": [{"name": "t"}]}
        call = json.loads(journal.read_text())
        assert call["message"]["params"] == {"name": "t"}
        guest.run("tools/relay", guest.folder, input=f"{call['server']} the reply\n".encode())
        assert server.stdout.readline() == b"the reply\n"
