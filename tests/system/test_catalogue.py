"""Signing in and installing catalogued agents, with a stand-in for npm; and `doctor`."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import AGENT, ROOT, wait_until

sys.path.insert(0, str(ROOT / "tests" / "rigs"))
from model import Model
from npm_registry import NODE_FOLDER, stand_in_runtime, write_program

KEY = "dummy-key-0123456789"
RUN = ["run", "--network", "host", "--permissions", "allow"]

# Installs the scripted agent under each agent's name, behind a script that records what it got.
NPM = f"""#!/bin/sh
set -e
tools=$HOME/tools bin=$3/node_modules/.bin
echo "$*" >>"$tools/calls"
umask 077
mkdir -p "$bin"
while [ -e "$tools/hold" ]; do sleep 0.05; done
if [ -e "$tools/fail" ]; then echo "npm error: no network" >&2; exit 1; fi
cp {AGENT} "$bin/scripted"
cat >"$bin/claude-agent-acp" <<'END'
#!/usr/bin/env node
env >environment
sed -u 's/"modeId":"[^"]*"/"modeId":"default"/' | "${{0%/*}}/scripted" --modes
END
chmod u+x "$bin/claude-agent-acp"
ln -s claude-agent-acp "$bin/codex-acp"
for machine in x64-baseline arm64; do
    mkdir -p "$bin/../opencode-linux-$machine"
    ln -s ../.bin "$bin/../opencode-linux-$machine/bin"
done
ln -s claude-agent-acp "$bin/opencode"
"""


@pytest.fixture
def tools(moorage, tmp_path):
    folder = tmp_path / "tools"
    folder.mkdir()
    stand_in_runtime(moorage.home, NPM)
    moorage.env["ANTHROPIC_API_KEY"] = KEY
    yield folder
    (folder / "hold").unlink(missing_ok=True)


def installs(tools):
    return (tools / "calls").read_text().splitlines() if (tools / "calls").exists() else []


def refusal(moorage, *args):
    failed = moorage.run(*args, "--json", "hello", status=None)
    error = json.loads(failed.stdout)["result"]["error"]
    assert failed.returncode == (2 if error["code"] == "invalid" else 1)
    return error


def only_sandbox(moorage):
    [sandbox] = moorage.json("sandbox", "ls")
    return sandbox["id"]


def agent_environment(moorage):
    return moorage.sh(only_sandbox(moorage), "cat environment").splitlines()


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--agent", "gemini"], "denied", ["GEMINI_API_KEY", "--subscription"]),
        (["--agent", "codex"], "denied", ["OPENAI_API_KEY", "--subscription"]),
        (["--agent", "codex", "--subscription"], "denied", ["auth.json", "codex login"]),
        (["--subscription"], "unsupported", ["does not allow", "ANTHROPIC_API_KEY"]),
        (["--network", "none"], "invalid", ["--network host"]),
        (["--agent", "clod"], "invalid", ["clod", "claude, codex, opencode, gemini"]),
    ],
)
def test_refusals_name_the_remedy_before_any_install(moorage, tools, options, code, words):
    error = refusal(moorage, *(["run"] if "--network" in options else RUN), *options)
    assert error["code"] == code
    assert [word for word in words if word not in error["message"]] == []
    assert installs(tools) == []


def test_only_the_agents_own_key_and_settings_go_in(moorage, tools, provider):
    host = {"ANTHROPIC_BASE_URL": "http://model.invalid", "OPENAI_API_KEY": "another-key"}
    moorage.run(*RUN, "--provider", provider, "hello", env=host, umask=0o077)
    environment = agent_environment(moorage)
    assert f"ANTHROPIC_API_KEY={KEY}" in environment
    assert "ANTHROPIC_BASE_URL=http://model.invalid" in environment
    assert "OPENAI_API_KEY=another-key" not in environment
    assert "--ignore-scripts" in installs(tools)[0]


def test_a_base_url_goes_in_only_with_its_own_key(moorage, tools):
    urls = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
    host = dict.fromkeys(urls, "http://localhost:1") | {"GEMINI_API_KEY": "another-key"}
    moorage.run(*RUN, "--agent", "opencode", "hello", env=host)
    names = {line.partition("=")[0] for line in agent_environment(moorage)}
    assert names & set(host) == {"ANTHROPIC_BASE_URL"}


def test_by_default_the_agent_has_its_models_host_and_no_key(moorage, tools):
    moorage.run("run", "--allow-host", "packages.test", "hello")
    [sandbox] = moorage.json("sandbox", "ls")
    assert sandbox["allow_hosts"] == ["packages.test", "api.anthropic.com:443"]
    environment = "\n".join(agent_environment(moorage))
    assert "ANTHROPIC_API_KEY=moorage-placeholder" in environment and KEY not in environment


@pytest.mark.parametrize("was_given", [False, True])
def test_a_restarted_agent_gets_the_hosts_key_only_if_it_had_it(moorage, tools, was_given):
    with Model() as model:
        moorage.env["ANTHROPIC_BASE_URL"] = model.url
        given = ["--secret", "ANTHROPIC_API_KEY"] if was_given else []
        sandbox = moorage.sandbox()
        moorage.run("run", "--sandbox", sandbox, "--session", "s", *given, "hello")
        moorage.run("restart", "s", env={"ANTHROPIC_API_KEY": "a-later-key"})
        inside = dict(line.partition("=")[::2] for line in agent_environment(moorage))
        url, key = inside["ANTHROPIC_BASE_URL"], inside["ANTHROPIC_API_KEY"]
        moorage.sh(sandbox, f"curl -s -H 'x-api-key: {key}' -d '{{}}' {url}/ping")
        assert [request.key for request in model.requests] == [KEY if was_given else "a-later-key"]


def test_the_sandboxs_key_comes_before_the_hosts(moorage, tools):
    own = {"ANTHROPIC_API_KEY": "the-sandboxs-key"}
    sandbox = moorage.sandbox("--network", "host", "--secret", "ANTHROPIC_API_KEY", env=own)
    moorage.run("run", "--sandbox", sandbox, "hello")
    assert "ANTHROPIC_API_KEY=the-sandboxs-key" in agent_environment(moorage)


def test_a_login_becomes_an_owner_only_file(moorage, tools, tmp_path):
    login = json.dumps({"tokens": {"access_token": "it's-the-$token"}}, indent=2)
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/auth.json").write_text(login)
    moorage.run(*RUN, "--agent", "codex", "--subscription", "hello")
    show = "cd ~/.codex-file; stat -c %a auth.json; cat auth.json"
    assert moorage.sh(only_sandbox(moorage), show) == f"600\n{login}"
    assert "the-$token" not in "".join(agent_environment(moorage))


def test_racing_hosts_install_once(moorage, tools):
    (tools / "hold").touch()
    hosts = [moorage.start(*RUN, "hello") for _ in range(3)]
    for host in hosts:
        assert any(b"nstall" in line for line in host.stderr)
    (tools / "hold").unlink()
    assert [host.wait(60) for host in hosts] == [0, 0, 0]
    assert len(installs(tools)) == 1


@pytest.mark.parametrize("with_npm", [False, True])
def test_a_host_killed_while_it_installs(moorage, tools, with_npm):
    (tools / "hold").touch()
    host = moorage.start(*RUN, "hello")
    wait_until(lambda: installs(tools))
    script = int(subprocess.check_output(["pgrep", "-P", str(host.pid), "-x", "sh"]))
    host.kill()
    if with_npm:
        os.killpg(script, 9)
    assert {path.name for path in moorage.home.glob("agents/*")} == {NODE_FOLDER}
    (tools / "hold").unlink()
    moorage.run(*RUN, "hello")
    assert len(installs(tools)) == 1 + with_npm
    assert [path.suffix for path in moorage.home.glob("installing/*")] == [".lock"]


def test_a_failed_install_shows_why_and_can_be_repeated(moorage, tools):
    (tools / "fail").touch()
    assert "no network" in refusal(moorage, *RUN)["stderr"]
    (tools / "fail").unlink()
    moorage.run(*RUN, "hello")


def test_nothing_leads_the_agents_commands_to_its_node(moorage, tools):
    moorage.run(*RUN, "hello")
    leads = ("/agents/", "NODE_", "LD_", "moor_node")
    assert [line for line in agent_environment(moorage) if any(x in line for x in leads)] == []


def test_an_install_of_the_first_release_needs_nothing_fetched(moorage, tools):
    moorage.run("agents", "install", "claude")
    [link] = moorage.home.glob("agents/claude-*/bin/node")
    link.unlink()
    link.symlink_to("/usr/bin/dash")  # as the host's own Node
    shutil.rmtree(moorage.home / "agents" / NODE_FOLDER)
    moorage.run(*RUN, "hello")
    assert len(installs(tools)) == 1


def test_a_host_that_cannot_run_the_node_is_told_why(moorage, tools):
    complaint = "version GLIBC_2.28 not found"
    write_program(
        moorage.home / "agents" / NODE_FOLDER / "bin/node",
        f"#!/bin/sh\necho {complaint} >&2; exit 1",
    )
    [check] = [check for check in moorage.json("doctor", status=1) if not check["ok"]]
    for said in (refusal(moorage, *RUN)["message"], check["detail"]):
        assert complaint in said and "install glibc 2.28 or later" in said


def test_doctor_passes_here_and_leaves_nothing(moorage):
    checks = {check["name"]: check["ok"] for check in moorage.json("doctor")}
    names = ["home", "store", "bubblewrap", "layers", "git", "node", "deploys"]
    assert checks == dict.fromkeys(names, True)
    assert moorage.json("sandbox", "ls") == []


def test_doctor_gives_a_remedy_for_each_missing_program(moorage, tmp_path):
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    checks = moorage.json("doctor", env={"PATH": str(tmp_path)}, status=1)
    failed = {check["name"]: check["detail"] for check in checks if not check["ok"]}
    assert list(failed) == ["bubblewrap", "git"]
    assert all("install" in detail for detail in failed.values())


def test_an_agent_can_be_installed_ahead_of_its_use(moorage, tools):
    moorage.run("agents", "install", "claude")
    assert [agent["name"] for agent in moorage.json("agents") if agent["installed"]] == ["claude"]
    moorage.run(*RUN, "hello")
    assert len(installs(tools)) == 1
