"""The ssh provider, against OpenSSH's server and a machine that has only BusyBox."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from command import AGENT, json_lines, wait_until
from engines.images import busybox_image, node_image
from engines.private_host import PrivateHost, Unavailable
from engines.sshd import Sshd
from metacharacters import check_names_stay_text
from npm_registry import Registry, stand_in_runtime
from ordeal import counted
from peers import Editor
from suite import Suite, Target, count_processes

pytestmark = pytest.mark.slow

SANDBOXES = ".local/state/moorage/ssh-sandboxes"
NPM = """mkdir -p "$3/node_modules/.bin" && cd "$3/node_modules/.bin"
printf '#!/usr/bin/env node\\nexec /opt/agent --modes\\n' >gemini
"""


@pytest.fixture(scope="module")
def sshd():
    try:
        with PrivateHost() as host:
            yield Sshd(host)
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="module")
def home(sshd):
    return sshd.add_user("busy", busybox_image(sshd.folder / "busybox.tar", AGENT))


def failure(moorage, *line):
    done = moorage.run(*line, status=None)
    assert done.returncode in (1, 2)
    return done.stderr.decode()


class TestSsh(Suite):
    @pytest.fixture
    def target(self, sshd, home):
        return Target(
            "ssh",
            {"host": "busy@box", "config": str(sshd.config)},
            prefix=sshd.host.network_prefix,
            count=lambda: len(list(home.glob(f"{SANDBOXES}/*"))),
            streams=True,
        )

    @pytest.mark.parametrize("host", ["busy@box", "busy@tunnelled"])
    def test_commands_share_a_connection(self, moorage, target, host):
        sandbox = moorage.sandbox(*target.flags(), "--option", f"host={host}")
        assert len({moorage.sh(sandbox, "echo $SSH_CONNECTION") for _ in range(3)}) == 1

    def test_the_configuration_cannot_send_variables_or_tickets(
        self, moorage, target, sshd, tmp_path
    ):
        config = tmp_path / "config"
        config.write_text(
            f"SendEnv *_TOKEN\nGSSAPIDelegateCredentials yes\n{sshd.config.read_text()}"
        )
        spy = tmp_path / "ssh"
        spy.write_text('#!/bin/sh\n/usr/bin/ssh -G "$@" >$0.used\nexec /usr/bin/ssh "$@"\n')
        spy.chmod(0o755)
        moorage.env.update(MY_TOKEN="hush", PATH=f"{tmp_path}:{moorage.env['PATH']}")
        sandbox = moorage.sandbox(*target.flags(), "--option", f"config={config}")
        assert moorage.sh(sandbox, "echo $MY_TOKEN") == "\n"
        assert "gssapidelegatecredentials no" in (tmp_path / "ssh.used").read_text()

    def test_more_commands_than_one_connection_takes(self, moorage, sandbox):
        text = ": >here.$$; until [ $(ls here.* | wc -l) = 14 ]; do sleep 0.2; done; echo met"
        with ThreadPoolExecutor(14) as pool:
            assert set(pool.map(lambda _: moorage.sh(sandbox, text), range(14))) == {"met\n"}

    def test_a_command_ends_with_its_host_and_never_sees_half_its_input(self, moorage, sandbox):
        text = "cat >part; : >whole; sleep 7291"
        host = moorage.start("exec", sandbox, "--", "sh", "-c", text, stdin=subprocess.PIPE)
        host.stdin.write(b"half")
        host.stdin.flush()
        wait_until(lambda: moorage.sh(sandbox, "cat part", status=None) == "half")
        host.kill()
        wait_until(lambda: not count_processes(moorage, sandbox, "sleep 7291"))
        assert moorage.sh(sandbox, "ls") == "part\n"

    def test_a_turn_resumes_after_cut_connections(self, moorage, target, sshd):
        host = moorage.start("run", *target.scripted(), "--json", "count 600 10")
        lines = []
        for line in host.stdout:
            lines.append(line)
            if len(lines) in (50, 250, 450):
                sshd.cut_connections()
        *events, last = json_lines(b"".join(lines))
        assert (last["result"]["status"], last["result"]["text"]) == ("completed", counted(600))
        assert [event["seq"] - events[0]["seq"] for event in events] == list(range(len(events)))

    def test_a_cancel_that_cannot_reach_the_agent_is_sent_later(self, moorage, target, tmp_path):
        moorage.abandon("--session", "s", *target.scripted(), "hang")
        (tmp_path / "ssh").write_text("#!/bin/sh\nexit 255\n")
        (tmp_path / "ssh").chmod(0o755)
        cut_off = {"PATH": f"{tmp_path}:{moorage.env['PATH']}"}
        assert b"the cancel waits" in moorage.run("cancel", "s", env=cut_off, status=1).stderr
        assert moorage.json("attach", "s", status=None)[-1]["result"]["status"] == "cancelled"

    def test_an_editor_gets_a_copy_which_needs_git(self, moorage, target, tmp_path):
        (tmp_path / "project").mkdir()
        (tmp_path / "project/a").write_text("copied")
        editor = Editor(moorage, tmp_path / "project", *target.scripted())
        [sandbox] = moorage.json("sandbox", "ls")
        assert moorage.sh(sandbox["id"], "cat a") == "copied"
        assert "the sandbox has no git" in editor.reply(editor.begin("say a"))["error"]["message"]

    def test_a_deleted_folder_is_gone(self, moorage, sandbox):
        moorage.sh(sandbox, "rm -rf ../state", status=125)
        assert [info["status"] for info in moorage.json("sandbox", "ls")] == ["gone"]
        assert b"gone" in moorage.run("exec", sandbox, "true", status=125).stderr

    def test_names_stay_text(self, moorage, target, tmp_path):
        check_names_stay_text(moorage, target.flags(), target.agent, tmp_path, folder_option=True)

    def test_refusals_name_their_cause(self, moorage, target):
        create = ["sandbox", "create", *target.flags()]
        assert "network: ssh sandboxes" in failure(moorage, *create, "--network", "none")
        assert "allow-list" in failure(moorage, *create, "--allow-host", "example.com")
        assert "mounts:" in failure(moorage, *create, "--mount", "/usr:/shared")
        assert "cannot write to /x" in failure(moorage, *create, "--option", "folder=/x")
        assert "Permission denied" in failure(moorage, *create, "--option", "host=stranger@box")
        assert "refused" in failure(moorage, *create, "--option", "port=23")
        assert "not a host" in failure(moorage, *create, "--option", "host=-oProxyCommand=x")
        assert moorage.json("sandbox", "ls") == []

    def test_an_agent_that_cannot_run_says_what_it_needs(self, moorage, target):
        moorage.env["GEMINI_API_KEY"] = "dummy-key"
        stand_in_runtime(moorage.home, "", node="#!/bin/sh\necho no GLIBC_2.28 >&2; exit 1")
        said = failure(moorage, "run", *target.flags(), "--agent", "gemini", "Hello")
        assert "no GLIBC_2.28" in said and "needs an image with glibc 2.28" in said
        assert "npm install -g @google/gemini" in said

    def test_an_agent_is_sent_once_with_its_node(self, moorage, target):
        moorage.env["GEMINI_API_KEY"] = "dummy-key"
        stand_in_runtime(moorage.home, NPM)
        box = moorage.sandbox(*target.flags())
        line = ["run", "--sandbox", box, "--agent", "gemini", "--permissions", "ask", "say hello"]
        first, second = moorage.run(*line), moorage.run(*line)
        assert b"hello" in first.stdout and b"hello" in second.stdout
        assert b"Sending gemini" in first.stderr and b"Sending" not in second.stderr

    def test_the_sandboxs_npm_serves_a_host_that_has_no_registry(self, moorage, target, sshd):
        stand_in_runtime(moorage.home, "echo no network; exit 1")
        home = sshd.add_user("coder", node_image(sshd.folder / "node.tar"))
        (home / "agent").write_bytes(AGENT.read_bytes())
        (home / "agent").chmod(0o755)
        target.options["host"] = "coder@box"
        moorage.env["GEMINI_API_KEY"] = "dummy-key"
        [version] = [a["version"] for a in moorage.json("agents") if a["name"] == "gemini"]
        with sshd.host.network():
            registry = Registry(version, "gemini", "#!/bin/sh\nexec /home/coder/agent --modes\n")
        with registry:
            box = moorage.sandbox(*target.flags(), "--env", f"npm_config_registry={registry.url}")
            for _ in range(2):
                line = ["run", "--sandbox", box, "--agent", "gemini", "say hello"]
                assert moorage.json(*line)[-1]["result"]["text"] == "hello"
        assert registry.downloads == 1
