"""Today's build takes over, in mid-turn, a sandbox that the last release started."""

import contextlib
import errno
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import stored
from command import ROOT, Moorage, python_package
from peers import Editor
from processes import kill_keeper, start_sleeper

FROZEN = ["tests/released/surface.txt", "tests/released/stored"]  # only a release changes these


def git(*args):
    return subprocess.check_output(["git", "-C", ROOT, *args])


@pytest.fixture(scope="module")
def last_release(tmp_path_factory):
    """Builds it, and gives the variables that find its Python package."""
    if not (ROOT / ".git").exists() or git("rev-parse", "--is-shallow-repository") != b"false\n":
        pytest.skip("the last release is built from git's history, which this copy lacks")
    commit = git("log", "-1", "--format=%H", "--", *FROZEN).decode().strip()
    source = tmp_path_factory.mktemp("release")
    build = source / "build" / "dev"
    subprocess.run(["tar", "-xC", source], input=git("archive", commit), check=True)
    env = {**os.environ, "MOORAGE_BUILD": str(build), "PYTHON": sys.executable}
    for command in [
        ["cmake", "-B", build, "-GNinja", "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS_DEBUG=-O0"],
        ["cmake", "--build", build, "--target", "libmoorage.so", "moorage-cli"],
        ["python/ci", "build"],
    ]:
        subprocess.run(command, cwd=source, env=env, check=True)
    return {"PYTHONPATH": str(build / "python")}


@pytest.fixture
def moorage(tmp_path):
    with contextlib.closing(Moorage(tmp_path / "home")) as command:
        yield command


@pytest.mark.slow
def test_an_upgraded_host_finishes_what_the_last_release_began(last_release, moorage):
    sandbox = stored.leave_work(moorage, last_release)["sandbox"]

    def text(session, turn):
        return moorage.json("attach", session, "--turn", turn)[-1]["result"]["text"]

    # The old keeper and the old gateway obey.
    port = moorage.json("ports", sandbox)
    moorage.run("sandbox", "pause", sandbox)
    moorage.run("sandbox", "resume", sandbox)
    moorage.run("sandbox", "extend", sandbox, "--ttl", 366 * 24 * 3600)
    moorage.run("network", "allow", sandbox, "more.example.test")
    moorage.run("expose", sandbox, 8081)
    assert moorage.json("ports", sandbox)[:-1] == port

    moorage.sh(sandbox, ": >/tmp/go")
    assert text("running", "open") == "firstsecond"
    moorage.run("answer", "asking", "allow")
    assert (text("asking", "open"), text("asking", "queued")) == ("[yes]", "next")

    finish = stored.host_command(moorage, python_package(), "finish", sandbox)
    assert json.loads(subprocess.check_output(**finish, timeout=600)) == {
        "echo": "old new",
        "terminal": ["typed", "typed", "30", "100"],
        "kernel": "42",
        "tool": "forty-two pence",
    }


def test_a_keeper_and_a_gateway_refuse_a_newer_protocol(moorage):
    sandbox = moorage.sandbox()
    moorage.run("expose", sandbox, 8080)
    folder = os.open(moorage.home / "sandboxes" / sandbox.split("/")[1], os.O_PATH)

    def ask(name, request):
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(f"/proc/self/fd/{folder}/{name}")
            link.sendall(request)
            link.shutdown(socket.SHUT_WR)
            return link.recv(100)

    ping, failed, pause, unsupported = 1, 65, 1, errno.EPROTONOSUPPORT
    frame = struct.Struct("=HHiII")
    assert frame.unpack(ask("keeper.sock", frame.pack(99, ping, 0, 0, 0)))[1:3] == (
        failed,
        unsupported,
    )
    assert ask("life.sock", struct.pack("=iiq", pause, 99, 0)) == bytes([unsupported])
    assert ask("gateway.sock", b"99\0ports\0\0").startswith(b"-")
    assert ask("gateway.sock", b"1\0ports\0\0").startswith(b"+8080 ")
    os.close(folder)
    assert moorage.json("sandbox", "ls")[0]["status"] == "running"


@contextlib.contextmanager
def as_released(moorage, last_release):
    program = Path(last_release["PYTHONPATH"]).parent / "moorage"
    moorage.prefix = ["sh", "-c", 'shift; exec "$0" "$@"', program]
    yield
    moorage.prefix = []


@pytest.mark.slow
def test_an_editors_copy_goes_on_from_where_it_last_agreed(last_release, moorage, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "a").write_text("zero\n")
    (project / ".gitignore").write_text("my key\n")
    (project / "my key").touch()
    options = [*moorage.scripted(), "--project", "copy"]
    with as_released(moorage, last_release):
        old = Editor(moorage, project, *options)
        old.say("sh echo one >a")
        old.leave()
    (project / "a").write_text("mine\n")
    (project / ".gitignore").unlink()

    editor = Editor(moorage, project, *options)
    editor.session = old.session
    editor.ask("session/resume", sessionId=old.session, cwd=str(project), mcpServers=[])
    assert editor.say("sh test ! -e 'my key' && cat a && echo two >a") == "mine\n"
    assert {p.name: p.read_text() for p in project.iterdir()} == {"a": "two\n", "my key": ""}


@pytest.mark.slow
def test_an_old_copy_joins_the_loop_and_keeps_its_manifests_files(last_release, moorage, tmp_path):
    project, manifest = tmp_path / "project", tmp_path / "manifest.json"
    project.mkdir()
    (project / "a").write_text("old\n")
    manifest.write_text('{"files": [{"path": "brief", "content": "kept\\n"}]}')
    line = ["run", "--session", "s", "--copy", project, "--manifest", manifest, *moorage.scripted()]
    with as_released(moorage, last_release):
        moorage.run(*line, "sh echo agent >b")
    (project / "a").write_text("new\n")
    assert moorage.json(*line, "sh cat a brief")[-1]["result"]["text"] == "new\nkept\n"
    (project / "a").unlink()
    assert moorage.json(*line, "sh ls")[-1]["result"]["text"] == "b\nbrief\n"
    moorage.run("apply", "s")
    assert [path.name for path in project.iterdir()] == ["b"]


@pytest.mark.slow
def test_secrets_in_an_old_prompt_and_in_snapshots(last_release, moorage):
    moorage.env["TOKEN"] = "not-a-real-secret"
    line = ["run", "--session", "s", "--turn", "t", "say not-a-real-secret"]
    with as_released(moorage, last_release):
        moorage.run(*line, *moorage.scripted(), "--secret", "TOKEN")
    assert moorage.json(*line)[-1]["result"]["text"] == "[secret]"

    [sandbox] = moorage.json("sandbox", "ls")

    def snapshot():
        return moorage.run("sandbox", "snapshot", sandbox["id"]).stdout.decode().strip()

    with as_released(moorage, last_release):
        whole = snapshot()
    moorage.sh("s", "printenv TOKEN >leak")
    with_cuts = snapshot()
    with as_released(moorage, last_release):
        assert len(moorage.json("snapshots")) == 2
        refused = moorage.run("sandbox", "revert", sandbox["id"], with_cuts, status=1)
        assert b"newer Moorage" in refused.stderr
        assert moorage.sh(sandbox["id"], "cat leak") == "not-a-real-secret\n"
    moorage.run("sandbox", "revert", sandbox["id"], whole)
    assert moorage.sh(sandbox["id"], "ls") == ""


@pytest.mark.slow
def test_deadlines_with_an_old_supervisor_or_an_old_host(last_release, moorage):
    def result(session, *args, **options):
        return moorage.json("run", "--session", session, *args, **options)[-1]["result"]

    with as_released(moorage, last_release):
        result("old", *moorage.scripted("--resume"), "remember plum")
    late = result("old", "--keep-alive", 0.1, "--timeout", 0.5, "hang", status=1)
    assert late["error"]["code"] == "deadline" and result("old", "recall")["text"] == "plum"

    # The old host starts the second turn, and so leaves the first one's deadline standing.
    moorage.abandon("--session", "new", *moorage.scripted("--resume"), "--timeout", 3, "sleep 1000")
    with as_released(moorage, last_release):
        assert result("new", "sleep 14000; say done")["text"] == "done"


@pytest.mark.slow
def test_an_old_sandbox_is_forked_and_an_old_host_never_starts_the_fork(last_release, moorage):
    with as_released(moorage, last_release):
        source = moorage.sandbox()
        moorage.sh(source, "echo old >file")
    fork = moorage.run("sandbox", "fork", source).stdout.decode().strip()
    moorage.run("sandbox", "rm", source)
    sleeper = start_sleeper(moorage, fork)
    with as_released(moorage, last_release):
        assert moorage.sh(fork, "cat file") == "old\n"
        kill_keeper(moorage, sleeper)
        assert b"upgrade Moorage" in moorage.run("exec", fork, "--", "true", status=None).stderr
    assert moorage.sh(fork, "cat file") == "old\n"
