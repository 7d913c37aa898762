"""The docker provider, against dockerd and Podman's service."""

import importlib
import json
import os
import re
import shutil
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from command import (
    AGENT,
    AGENTS_HOME,
    BUILD,
    ROOT,
    install_agent,
    json_lines,
    python_package,
    share_agents,
    wait_until,
)
from engines.agent_images import glibc_image, other_libc_image
from engines.docker import TLS_ADDRESS, dockerd, podman
from engines.images import busybox_image, node_image
from engines.oci import Image
from engines.private_host import PrivateHost, Unavailable
from engines.registry import LOGIN, PASSWORD, USER, ImageRegistry
from model import CLOSING, Model
from npm_registry import stand_in_runtime, write_program
from ordeal import counted
from suite import (
    Suite,
    Target,
    check_a_revert_ends_a_daemon_that_hides,
    check_the_loop,
    count_processes,
    finish_unseen,
)
from testbed import check_testbed, image_with_testbed

pytestmark = pytest.mark.slow

IMAGE, DEFAULT_IMAGE = "localhost/busybox:1", "docker.io/library/node:22"
SAMPLE = ROOT / "examples/sample"
SECRET = "dummy-secret-0123456789"


def failure(moorage, *line, **options):
    done = moorage.run(*line, status=None, **options)
    assert done.returncode in (1, 2, 125)
    return done.stderr.decode()


def container(sandbox):
    return f"/containers/moorage-{sandbox.removeprefix('docker/')}"


def statuses(moorage):
    return [info["status"] for info in moorage.json("sandbox", "ls")]


def skip_without(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed: run `ci/setup all`")


def serve(make_engine):
    try:
        with PrivateHost() as host:
            engine = make_engine(host)
            engine.start()
            engine.load(busybox_image(host.folder / "busybox.tar", AGENT), IMAGE)
            yield engine
    except Unavailable as reason:
        pytest.skip(str(reason))


class AnyEngine(Suite):
    @pytest.fixture
    def target(self, engine):
        for left in engine.containers():  # by a test that failed
            engine.call("DELETE", f"/containers/{left['Id']}?force=true&v=true")
        return Target(
            "docker",
            env={"DOCKER_HOST": engine.address},
            image=IMAGE,
            prefix=engine.host.network_prefix,
            count=lambda: len(engine.containers()),
            patience=0.5,
            streams=True,
        )

    def test_a_revert_ends_a_daemon_that_hides(self, moorage, sandbox):
        check_a_revert_ends_a_daemon_that_hides(moorage, sandbox)

    def test_the_defaults_are_safe_and_nothing_is_left(self, moorage, engine, sandbox):
        status = moorage.sh(sandbox, "cat /proc/self/status")
        assert "NoNewPrivs:\t1" in status and "CapBnd:\t00000000000004fb" in status
        orphans = "(sleep 0.1 &); sleep 0.2; while grep -s ') Z ' /proc/*/stat; do sleep 0.1; done"
        moorage.sh(sandbox, orphans)
        started = engine.call("GET", f"{container(sandbox)}/json")["State"]["StartedAt"]
        moorage.sh(sandbox, "kill 1; kill -9 -1", status=None)
        assert moorage.sh(sandbox, "pwd") == "/workspace\n"
        assert engine.call("GET", f"{container(sandbox)}/json")["State"]["StartedAt"] == started
        [volume] = engine.call("GET", f"{container(sandbox)}/json")["Mounts"]
        moorage.run("sandbox", "rm", sandbox)
        assert engine.containers() == [] and volume["Name"] not in str(
            engine.call("GET", "/volumes")
        )

    def test_only_a_container_with_a_mount_loses_its_selinux_label(
        self, moorage, target, engine, tmp_path
    ):
        for mounts in ([], ["--mount", f"{tmp_path}:/a"]):
            sandbox = moorage.sandbox(*target.flags(), *mounts)
            options = engine.call("GET", f"{container(sandbox)}/json")["HostConfig"]["SecurityOpt"]
            assert ("label=disable" in options) == bool(mounts)

    def test_limits_mounts_and_a_user(self, moorage, target, tmp_path):
        for name in ("read only", "shared"):
            (tmp_path / name).mkdir()
            (tmp_path / name).chmod(0o777)
        line = ["--memory", "32M", "--cpus", "0.5", "--max-processes", "50", "--network", "none"]
        line += ["--mount", f"{tmp_path}/read only:/a", "--mount", f"{tmp_path}/shared:/b:rw"]
        box = moorage.sandbox(*target.flags(), *line, "--option", "user=user", "--ttl", "900")
        look = (
            "id -u; stat -c %u .; ls /sys/class/net; echo $HOME; touch /a/x /b/x; cd /sys/fs/cgroup"
        )
        seen = moorage.sh(box, f"{look}; cat pids/pids.max cpu/cpu.cfs_quota_us")
        assert seen.split() == ["1000", "1000", "lo", "/home/user", "50", "50000"]
        assert [path.parent.name for path in tmp_path.glob("*/x")] == ["shared"]
        moorage.sh(box, "dd if=/dev/zero of=/dev/null bs=100M count=1", status=137)

    def test_a_paused_or_stopped_container_wakes(self, moorage, engine, sandbox):
        moorage.sh(sandbox, "echo kept >file")
        for _ in range(2):
            moorage.run("sandbox", "pause", sandbox)
        assert statuses(moorage) == ["paused"]
        assert moorage.sh(sandbox, "cat file") == "kept\n"
        engine.call("POST", f"{container(sandbox)}/stop")
        assert statuses(moorage) == ["stopped"]
        assert moorage.sh(sandbox, "cat file") == "kept\n"
        moorage.run("sandbox", "pause", sandbox)  # and is destroyed so

    def test_a_resident_shell_serves_a_client_and_keeps_the_rules_of_a_pause(
        self, moorage, engine, sandbox, monkeypatch
    ):
        def shells():
            """Each exec's command line ends with its command, and theirs is a plain `sh`."""
            every, others = (
                count_processes(moorage, sandbox, f"null sh sh {end}") for end in ("", "-c")
            )
            return every - others

        monkeypatch.syspath_prepend(python_package()["PYTHONPATH"])
        library = importlib.import_module("moorage")
        with library.Client(home=moorage.home) as client:
            box = client.sandbox(sandbox)
            for _ in range(3):
                box.write_file("a", b"kept")
            assert shells() == 1
            engine.call("POST", f"{container(sandbox)}/pause")
            with pytest.raises(library.Error, match="paused"):
                box.usage(deadline=30)
            assert statuses(moorage) == ["paused"]
            for ending, old, new in [("pause", "a", "b"), ("kill", "b", "c")]:
                box.stat(old)
                engine.call("POST", f"{container(sandbox)}/{ending}")
                box.move(old, new)  # which fails if it has already been done
            assert box.read_file("c").data == b"kept"
        wait_until(lambda: not shells())

    def test_the_time_to_live_holds_with_no_host(self, moorage, target, engine):
        lasting = moorage.sandbox(*target.flags(), "--ttl", "900", "--network", "none")
        [before] = moorage.json("sandbox", "ls")
        moorage.run("sandbox", "pause", lasting)
        for ttl in (9000, 5):
            moorage.run("sandbox", "extend", lasting, "--ttl", ttl)
        [after] = moorage.json("sandbox", "ls")
        assert after["status"] == "paused" and after["expires"] > before["expires"]
        moorage.run("sandbox", "rm", lasting)

        def is_created():
            line = ["sandbox", "create", *target.flags(), "--ttl", next(ttls), "--network", "none"]
            return moorage.run(*line, status=None).stdout.decode().strip()

        ttls = iter((3, 15, 60))  # on a busy machine it may expire before it is ready
        brief = wait_until(is_created, 120)
        wait_until(lambda: [found["State"] for found in engine.containers()] == ["exited"], 120)
        assert "expired" in failure(moorage, "exec", brief, "true")
        assert engine.containers() == []

    def test_a_reply_outlives_its_expired_container(self, moorage, target, engine):
        box = moorage.sandbox(*target.flags(), "--ttl", 20, "--network", "none")
        finish_unseen(moorage, box, target.agent)
        wait_until(lambda: [found["State"] for found in engine.containers()] == ["exited"], 120)
        assert statuses(moorage) == []
        assert moorage.json("attach", "s")[-1]["result"]["text"] == "late [secret]\n"

    def test_a_published_port(self, moorage, target, engine):
        box = moorage.sandbox(*target.flags(), "--option", "ports=3000")
        moorage.sh(box, "echo hello >index.html; httpd -p 3000")
        assert "ports=3001" in failure(moorage, "expose", box, 3001, "--public")
        assert "every user" in failure(moorage, "expose", box, 3000)
        url = moorage.run("expose", box, 3000, "--public").stdout.decode().strip()
        assert url.startswith("http://127.0.0.1:")
        with engine.host.network():
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert direct.open(url, timeout=60).read() == b"hello\n"
        assert [port["url"] for port in moorage.json("ports", box)] == [url]
        assert "cannot close" in failure(moorage, "unexpose", box, 3000)

    def test_a_native_snapshot_has_the_system_and_no_secret(self, moorage, target, engine):
        moorage.env.update(TOKEN=SECRET, OTHER="another-dummy")
        box = moorage.sandbox(*target.flags(), "--secret", "TOKEN", "--network", "none")
        moorage.sh(box, "echo tool >/usr/bin/tool; echo work >work; echo $TOKEN >~/leak")
        assert "/root/leak holds" in failure(moorage, "sandbox", "snapshot", box, "--native")
        moorage.sh(box, "rm ~/leak")
        snapshot = moorage.run("sandbox", "snapshot", box, "--native").stdout.decode().strip()
        assert "only start a new" in failure(moorage, "sandbox", "revert", box, snapshot)
        moorage.run("sandbox", "rm", box)
        [info] = moorage.json("snapshots")
        saved = engine.fetch("GET", f"/images/{info['native']['reference']}/get")
        assert b"usr/bin/tool" in saved and SECRET.encode() not in saved

        create = ["sandbox", "create", "--from-snapshot", snapshot]
        assert "native to the provider docker" in failure(moorage, *create, "--provider", "local")
        copy = moorage.sandbox(*create[2:], "--secret", "OTHER", "--network", "none")
        seen = moorage.sh(copy, "cat /usr/bin/tool work; echo $TOKEN$OTHER")
        assert seen == "tool\nwork\nanother-dummy\n"
        assert "destroyed first" in failure(moorage, "snapshots", "rm", snapshot)
        moorage.run("sandbox", "rm", copy)
        moorage.run("snapshots", "rm", snapshot, snapshot)
        assert moorage.json("snapshots") == []
        assert snapshot not in str(engine.call("GET", "/images/json"))

    def test_an_image_is_pulled_with_the_users_login(self, moorage, target, engine, tmp_path):
        with engine.host.network():
            registry = ImageRegistry()
        rootfs = (engine.host.folder / "busybox.tar").read_bytes()
        registry.publish(Image(rootfs, Env=["PATH=/usr/bin", "PULLED=yes"], Entrypoint=["false"]))
        target.image = f"{registry.host}/team/tools"
        create = ["sandbox", "create", *target.flags(), "--network", "none"]
        config = tmp_path / ".docker/config.json"
        config.parent.mkdir()
        with registry:
            assert "has no image" in failure(moorage, *create, "--option", "pull=never")
            assert re.search("pulling .*auth", failure(moorage, *create))
            logins = {"auths": {f"https://{registry.host}/v2/": {"auth": LOGIN}}}
            config.write_text(f"\ufeff{json.dumps(logins)}\r\n")
            done = moorage.run(*create)
            assert done.stderr.count(b"\n") > 2 and b"complete" in done.stderr
            assert moorage.sh(done.stdout.decode().strip(), "echo $PULLED") == "yes\n"

            helper = tmp_path / "docker-credential-test"
            reply = json.dumps({"Username": USER, "Secret": PASSWORD})
            helper.write_text(f"#!/bin/sh\n[ $1/$(cat) = get/{registry.host} ] && echo '{reply}'")
            helper.chmod(0o755)
            config.write_text(json.dumps({"credHelpers": {registry.host: "test"}}))
            always = [*create, "--option", "pull=always"]
            assert "docker-credential-test, which is not on PATH" in failure(moorage, *always)
            moorage.env["PATH"] += f":{tmp_path}"
            moorage.run(*always)
            target.image += ":other"
            assert "manifest unknown" in failure(moorage, "sandbox", "create", *target.flags())
        assert subprocess.run(["grep", "-rqF", PASSWORD, moorage.home]).returncode == 1

    def test_what_the_engine_saves_runs_on_bubblewrap(self, moorage, target, engine, tmp_path):
        sandbox = moorage.sandbox(*target.flags(), "--network", "none")
        moorage.sh(sandbox, "rm /usr/bin/vi; rm -r /home; mkdir /home; echo new >/home/file")
        query = f"container=moorage-{sandbox.removeprefix('docker/')}&repo=localhost/saved&tag=1"
        engine.call("POST", f"/commit?{query}", {})
        (file := tmp_path / "saved.tar").write_bytes(
            engine.fetch("GET", "/images/localhost/saved:1/get")
        )
        engine.call("DELETE", "/images/localhost/saved:1")
        copy = moorage.sandbox("--provider", "bubblewrap", "--image", f"docker-archive:{file}")
        assert moorage.sh(copy, "cat /home/file; ls -d /usr/bin/vi /home/user || true") == "new\n"

    def test_a_turn_resumes_after_cut_connections(self, moorage, target, engine):
        skip_without("socat")
        relay = engine.host.folder / "relay.sock"

        def start_relay():
            listen = f"UNIX-LISTEN:{relay},fork,unlink-early"
            own_tree = ["unshare", "--pid", "--fork", "--kill-child"]
            engine.host.start("relay", [*own_tree, "socat", listen, f"UNIX:{engine.socket}"])
            engine.host.wait_for("relay", relay.exists)

        start_relay()
        target.options["host"] = f"unix://{relay}"
        host = moorage.start("run", *target.scripted(), "--json", "count 300 10")
        lines = []
        for line in host.stdout:
            lines.append(line)
            if len(lines) in (20, 150):
                engine.host.stop("relay")
                start_relay()
        *events, last = json_lines(b"".join(lines))
        assert (last["result"]["status"], last["result"]["text"]) == ("completed", counted(300))
        assert [event["seq"] - events[0]["seq"] for event in events] == list(range(len(events)))

    def test_a_command_never_takes_half_its_input_for_the_whole(self, moorage, sandbox):
        text = "cat >part; : >whole; sleep 7291"
        host = moorage.start("exec", sandbox, "--", "sh", "-c", text, stdin=subprocess.PIPE)
        host.stdin.write(b"half")
        host.stdin.flush()
        wait_until(lambda: moorage.sh(sandbox, "cat part", status=None) == "half", 120)
        host.kill()
        wait_until(lambda: not count_processes(moorage, sandbox, "sleep 7291"), 120)
        assert moorage.sh(sandbox, "ls") == "part\n"

    def test_a_removed_container_fails_its_turn(self, moorage, target, engine, sandbox):
        line = ["run", "--sandbox", sandbox, "--agent-command", target.agent, "--json"]
        host = moorage.start(*line, "say ready; hang")
        assert any(b"agent_message_chunk" in event for event in host.stdout)
        engine.call("DELETE", f"{container(sandbox)}?force=true&v=true")
        result = json_lines(host.communicate(timeout=120)[0])[-1]["result"]
        assert result["status"] == "failed" and "gone" in result["error"]["message"]
        assert statuses(moorage) == ["gone"]


class TestPodman(AnyEngine):
    @pytest.fixture(scope="class")
    @classmethod
    def engine(cls):
        yield from serve(podman)

    def test_a_runtime_is_refused_rather_than_ignored(self, moorage, target, engine):
        create = ["sandbox", "create", *target.flags(), "--option", "runtime=runsc"]
        assert "ignores the runtime" in failure(moorage, *create)
        assert engine.containers() == []


class TestDockerd(AnyEngine):
    @pytest.fixture(scope="class")
    @classmethod
    def engine(cls):
        yield from serve(dockerd)

    @pytest.fixture(scope="class")
    @classmethod
    def default_image(cls, engine):
        engine.load(node_image(engine.host.folder / "node.tar"), DEFAULT_IMAGE)

    def test_refusals_name_their_cause(self, moorage, target, engine, tmp_path):
        create = ["sandbox", "create", "--provider", "docker"]
        causes = [
            (["--allow-host", "example.test"], "allow-list"),
            (["--idle-pause", "5"], "lacks this capability"),
            (["--option", "colour=red"], 'no option "colour"'),
            (["--option", "host=ssh://box"], "unix:///PATH or tcp://HOST:PORT"),
            (["--option", f"host=unix://{tmp_path}/none"], "/none does not answer: No such file"),
            (["--option", "ports=80,http"], "ports must be"),
            (["--option", "ports=80", "--network", "none"], "cannot be given with"),
            (["--option", "network=container:other"], "must name a network"),
            (["--option", "network=absent"], "network absent not found"),
            (["--option", "pull=maybe"], "pull must be"),
            (["--option", "runtime=absent"], "runtime"),
            (["--mount", f"{tmp_path}:/a,b"], "cannot have a comma"),
        ]
        with ThreadPoolExecutor(len(causes)) as pool:  # each waits for a container that may appear
            said = pool.map(
                lambda each: failure(moorage, *create, "--image", IMAGE, *each[0]), causes
            )
            for (_, cause), text in zip(causes, said, strict=True):
                assert cause in text
        assert "not an image's name" in failure(moorage, *create, "--image", "a/../../info?")
        assert moorage.json("sandbox", "ls") == [] and engine.containers() == []

    def test_the_usual_sockets(self, moorage, target, engine):
        """Inside the private host, whose /run is empty."""
        moorage.prefix = engine.host.prefix
        del moorage.env["DOCKER_HOST"]
        said = failure(moorage, "sandbox", "create", *target.flags())
        assert "no Docker or Podman engine at /var/run/docker.sock" in said
        (moorage.home / "podman").mkdir()
        (moorage.home / "podman/podman.sock").symlink_to(engine.socket)
        box = moorage.sandbox(*target.flags(), env={"XDG_RUNTIME_DIR": moorage.home})
        assert moorage.sh(box, "echo found") == "found\n"

    def test_another_engine_at_the_same_address_proves_nothing(self, moorage, target, engine):
        box = moorage.sandbox(*target.flags(), "--ttl", "900", "--network", "none")
        engine.call("DELETE", f"{container(box)}?force=true&v=true")
        name = engine.host.run(["hostname"]).strip()
        engine.host.run(["hostname", "another"])
        assert statuses(moorage) == statuses(moorage) == ["gone"]
        assert "another engine" in failure(moorage, "sandbox", "rm", box)
        engine.host.run(["hostname", name])
        assert statuses(moorage) == []

    def test_tls(self, moorage, target, engine, tmp_path):
        moorage.env.update(DOCKER_HOST=TLS_ADDRESS, DOCKER_TLS_VERIFY="1")
        create = ["sandbox", "create", *target.flags()]
        assert "certificate" in failure(moorage, *create)
        moorage.env["DOCKER_CERT_PATH"] = str(engine.host.folder / "certs")
        assert "use copy" in failure(moorage, *create, "--mount", f"{tmp_path}:/shared")
        data = os.urandom(8 << 20)
        assert moorage.run("exec", moorage.sandbox(*create[2:]), "cat", input=data).stdout == data

    def test_gvisor(self, moorage, target):
        skip_without("runsc")
        target.options["runtime"] = "runsc"
        line = ["run", *target.scripted(), "--network", "none", "sh dmesg"]
        assert "gVisor" in moorage.json(*line)[-1]["result"]["text"]

    def test_the_workspace_can_be_the_images(self, moorage, target, engine, tmp_path):
        target.image = "localhost/testbed:1"
        engine.load(image_with_testbed(engine.host.folder / "testbed.tar"), target.image)
        check_testbed(moorage, target.flags(), tmp_path / "project")

    @pytest.mark.usefixtures("default_image")
    def test_changes_go_both_ways_with_git(self, moorage, tmp_path):
        flags = ["--provider", "docker", "--option", "pull=never", "--workspace", "/testbed"]
        check_the_loop(moorage, flags, tmp_path / "project")

    @pytest.mark.usefixtures("default_image")
    def test_a_real_agent_does_its_task(self, moorage, engine, tmp_path):
        install_agent("claude", tmp_path)
        line = ["--provider", "docker", "--network", "host", "--option", "pull=never"]
        line += ["--mount", f"{AGENTS_HOME}/agents:/opt/moorage/agents"]
        box = moorage.sandbox(*line, "--copy", shutil.copytree(SAMPLE, tmp_path / "project"))
        with engine.host.network(), Model() as model:
            moorage.env.update(ANTHROPIC_API_KEY=SECRET, ANTHROPIC_BASE_URL=model.url)
            line = ["run", "--sandbox", box, "--agent", "claude", "--permissions", "allow"]
            *events, last = moorage.json(*line, "--session", "fix", "Fix the test", timeout=300)
        assert last["result"]["text"].strip().endswith(CLOSING)
        assert SECRET not in str([events, engine.call("GET", f"{container(box)}/json")])
        assert b"+echo $(($1 + $2))" in moorage.run("diff", "fix").stdout
        assert "agents" not in moorage.sh(box, "ls /var/lib/moorage/volume/state").split()

        snapshot = moorage.run("sandbox", "snapshot", box, "--native").stdout.decode().strip()
        copy = moorage.sandbox("--from-snapshot", snapshot)
        assert b"+echo $(($1 + $2))" in moorage.run("diff", copy).stdout

    @pytest.mark.parametrize("is_old", [False, True], ids=["no-libstdcxx", "old-glibc"])
    def test_a_real_agent_runs_without_node(self, moorage, engine, tmp_path, is_old):
        """Codex starts a second Node. The engine's network has only the model in it."""
        install_agent("codex", tmp_path)
        share_agents(moorage.home)
        if is_old:
            image = other_libc_image(tmp_path / "bare.tar", "glibc-2.28", has_libstdcxx=True)
        else:
            image = glibc_image(tmp_path / "bare.tar", has_libstdcxx=False)
        engine.load(image, "localhost/bare:1")
        line = ["run", "--provider", "docker", "--network", "host", "--image", "localhost/bare:1"]
        line += ["--copy", shutil.copytree(SAMPLE, tmp_path / "project"), "--agent", "codex"]
        line += ["--permissions", "allow", "--session", "fix", "Fix the test"]
        with engine.host.network():
            model = Model()
        with model:
            model.task.test = "echo seen: $(which node; env | grep -e ^LD_ -e ^NODE_).; sh test.sh"
            moorage.env.update(OPENAI_API_KEY=SECRET, OPENAI_BASE_URL=f"{model.url}/v1")
            assert moorage.json(*line, timeout=300)[-1]["result"]["text"].strip().endswith(CLOSING)
        assert "seen: ." in str([request.body for request in model.requests])
        sent = moorage.sh("fix", "ls /var/lib/moorage/volume/state/agents/sent")
        assert ("-libraries" in sent) != is_old
        assert b"+echo $(($1 + $2))" in moorage.run("diff", "fix").stdout

    @pytest.mark.parametrize(
        ("libc", "reason"),
        [
            ("glibc-2.17", "version `GLIBC_2.2"),
            ("glibc-2.28", "version `GLIBC_2.3"),  # which the host's libstdc++ needs
            ("musl", "C library is musl"),
        ],
    )
    def test_another_libc_is_refused_with_the_reason(self, moorage, engine, tmp_path, libc, reason):
        engine.load(other_libc_image(tmp_path / "other.tar", libc), f"localhost/{libc}:1")
        install_agent("codex", tmp_path)
        share_agents(moorage.home)
        line = [
            "run",
            "--provider",
            "docker",
            "--network",
            "host",
            "--image",
            f"localhost/{libc}:1",
        ]
        said = failure(moorage, *line, "--agent", "codex", "Hello", env={"OPENAI_API_KEY": SECRET})
        assert reason in said and "needs an image with glibc 2.28 or later" in said

    def test_on_musl_an_agent_gets_its_build_and_the_images_node(self, moorage, engine, tmp_path):
        """The agent, the Nodes and npm are stand-ins."""
        engine.load(other_libc_image(tmp_path / "musl.tar", "musl"), "localhost/musl:1")
        npm = (
            f'echo "$*" >{tmp_path}/npm; mkdir -p "$3/node_modules/.bin"; cd "$3/node_modules/.bin"'
        )
        stand_in_runtime(moorage.home, npm + "; echo '#!/usr/bin/env node' >gemini")
        node = '#!/bin/sh\n[ "$1" != --version ] || exec echo v22.0.0\necho "ran $1" >&2; exit 1'
        write_program(tmp_path / "node", node)
        line = ["run", "--provider", "docker", "--network", "host", "--image", "localhost/musl:1"]
        line += ["--mount", f"{tmp_path}/node:/usr/bin/node", "--agent", "gemini", "Hello"]
        said = failure(moorage, *line, env={"GEMINI_API_KEY": SECRET})
        assert re.search(r"ran \S+/sent/gemini-[\d.]+-musl/node_modules/.bin/gemini", said)
        assert "--cpu=x64 --libc=musl" in (tmp_path / "npm").read_text()

    @pytest.mark.usefixtures("default_image")
    def test_the_examples_in_the_manual(self, moorage, target, tmp_path):
        page = (ROOT / "docs/providers/docker.md").read_text()
        script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
        assert "moorage sandbox create" in script
        env = {**moorage.env, "PATH": f"{BUILD}:{os.defpath}"}
        project = shutil.copytree(SAMPLE, tmp_path / "project")
        subprocess.run([*target.prefix, "sh", "-ec", script], env=env, cwd=project, check=True)
