"""The tests that every provider gets: subclass Suite, and give it a `target` fixture."""

import random
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest
from command import Moorage, json_lines, wait_until
from ordeal import AGENT_FLAGS, Ordeal, survive

# A loop of the shell's own, which would not find itself as `ps | grep` does.
COUNT_PROCESSES = """
count=0
for file in /proc/[0-9]*/cmdline; do
  case $(tr '\\0' ' ' <$file) in *"$WANTED"*) count=$((count + 1)) ;; esac
done 2>/dev/null
echo $count
"""


@dataclass
class Target:
    name: str
    options: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)  # the host's
    image: str | None = None
    agent: str = "/opt/agent"  # the scripted agent, as its sandboxes see it
    prefix: list = field(default_factory=list)  # see Moorage.prefix
    count: Callable[[], int] | None = None  # how many sandboxes the service has
    patience: float = 0.1  # the longest life of the first host in the kill test, in seconds
    streams: bool = False  # so a command ends with its host

    def flags(self):
        """The options that create a sandbox."""
        options = [word for pair in self.options.items() for word in ("--option", "=".join(pair))]
        return ["--provider", self.name, *options, *(["--image", self.image] if self.image else [])]

    def scripted(self, flags=""):
        return [*self.flags(), "--agent-command", f"{self.agent} {flags}"]


def count_processes(moorage, sandbox, text):
    line = ["exec", sandbox, "--env", f"WANTED={text}", "--", "sh", "-c", COUNT_PROCESSES]
    return int(moorage.run(*line).stdout)


def check_the_loop(moorage, flags, project):
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "a").write_text("1\n2\n3\n")
    sandbox = moorage.sandbox(*flags, "--copy", project)
    if not moorage.sh(
        sandbox, "echo agent >>a; git add a && git commit -qm a; command -v git || :"
    ):
        assert b"needs git in the sandbox" in moorage.run("apply", sandbox, status=1).stderr
        return
    (project / "a").write_text("mine\n2\n3\n")
    moorage.run("refresh", sandbox)
    assert moorage.json("apply", sandbox, "--branch", "work")[0]["commits"] == 2
    moorage.run("apply", sandbox)
    assert (project / "a").read_text() == moorage.sh(sandbox, "cat a") == "mine\n2\n3\nagent\n"


def check_a_revert_ends_a_daemon_that_hides(moorage, sandbox):
    snapshot = moorage.run("sandbox", "snapshot", sandbox).stdout.decode().strip()
    moorage.sh(sandbox, "setsid env -i sleep 4321 >/dev/null 2>&1 &")
    wait_until(lambda: count_processes(moorage, sandbox, "sleep 4321") == 1)
    moorage.run("sandbox", "revert", sandbox, snapshot)
    assert count_processes(moorage, sandbox, "sleep 4321") == 0


def finish_unseen(moorage, sandbox, agent):
    script = "sh until [ -e go ]\ndo sleep 0.2\ndone && echo late $TOKEN && : >said"
    line = ["--sandbox", sandbox, "--agent-command", agent, "--session", "s", "--secret", "TOKEN"]
    moorage.abandon(*line, script, env={"TOKEN": "not-a-real-secret"})
    moorage.sh(sandbox, ": >go; until [ -e said ]; do sleep 0.2; done; sleep 1")


class Fixtures:
    """For a provider's own tests."""

    @pytest.fixture
    def moorage(self, target, tmp_path):
        command = Moorage(tmp_path / "home")
        command.env.update(target.env)
        command.prefix = target.prefix
        yield command
        command.close()

    @pytest.fixture
    def sandbox(self, moorage, target):
        return moorage.sandbox(*target.flags())


class Suite(Fixtures):
    def test_the_provider_checks_pass(self, moorage, target):
        checks = moorage.json("doctor", *target.flags(), status=None, timeout=1200)
        failed = [check for check in checks if not check["ok"]]
        assert not failed, failed
        assert checks[-1]["name"] == "a destroyed sandbox is gone"

    def test_turns_outlive_their_hosts(self, moorage, target):
        before = target.count and target.count()
        ordeal = Ordeal(moorage, target.scripted(AGENT_FLAGS), "ordeal", target.patience)
        sandbox = survive(ordeal, 3, random.Random(target.name))
        assert len(ordeal.kills) >= 3
        print(f"{len(ordeal.kills)} kills")
        moorage.run("sandbox", "rm", sandbox)
        if target.count:
            wait_until(lambda: target.count() <= before, 120)

    def test_the_reaper_destroys_only_orphans(self, moorage, target, sandbox):
        orphan = moorage.sandbox(*target.flags())
        moorage.run("sandbox", "forget", orphan)
        done = [(each["action"], each["subject"]) for each in moorage.json("reap")]
        assert done == [("destroyed", orphan)]
        assert moorage.sh(sandbox, "echo alive") == "alive\n"

    def test_a_fork_needs_no_options(self, moorage, sandbox):
        moorage.sh(sandbox, "echo kept >note")
        fork = moorage.run("sandbox", "fork", sandbox).stdout.decode().strip()
        assert fork != sandbox and moorage.sh(fork, "cat note") == "kept\n"

    def test_changes_go_both_ways(self, moorage, target, tmp_path):
        check_the_loop(moorage, target.flags(), tmp_path / "project")

    def test_an_interrupt_ends_the_remote_process(self, moorage, sandbox):
        host = moorage.start("exec", sandbox, "--", "sh", "-c", "setsid sleep 8461 & sleep 8461")
        wait_until(lambda: count_processes(moorage, sandbox, "sleep 8461") >= 2, 120)
        host.send_signal(signal.SIGINT)
        host.wait(120)
        wait_until(lambda: not count_processes(moorage, sandbox, "sleep 8461"), 120)

    def test_dead_hosts_leave_nothing_running(self, moorage, target, sandbox):
        script = "say ready; sh until [ -e go ]\ndo sleep 0.2\ndone; say done"
        line = ["run", "--sandbox", sandbox, "--agent-command", target.agent, "--json"]
        line += ["--session", "s", "--turn", "t", script]
        for _ in range(2):
            host = moorage.start(*line)
            assert any(b"agent_message_chunk" in event for event in host.stdout)
            if target.streams:
                wait_until(lambda: count_processes(moorage, sandbox, "moorage-follower"), 120)
            host.kill()
            wait_until(lambda: not count_processes(moorage, sandbox, "moorage-follower"), 50)
        moorage.sh(sandbox, ": >go")
        assert json_lines(moorage.run(*line).stdout)[-1]["result"]["status"] == "completed"

    def test_limits_hold_with_no_host(self, moorage, target, sandbox):
        def start(session, *args):
            agent = f"{target.agent} --resume --log {session}-log"
            return ["--sandbox", sandbox, "--session", session, "--agent-command", agent, *args]

        moorage.abandon(*start("late", "--timeout", 1, "say begun; hang"))
        moorage.run("run", *start("idle", "--keep-alive", 1, "remember plum"))
        for session in ("idle", "late"):
            wait_until(lambda s=session: not count_processes(moorage, sandbox, f"{s}-log"), 60)
        late = moorage.json("attach", "late", status=1)[-1]["result"]
        assert (late["error"]["code"], late["text"]) == ("deadline", "begun")
        assert moorage.json("run", "--session", "idle", "recall")[-1]["result"]["text"] == "plum"

    def test_a_reply_outlives_its_sandbox(self, moorage, target, sandbox):
        finish_unseen(moorage, sandbox, target.agent)
        moorage.run("sandbox", "pause", sandbox, status=None)  # where the provider can
        moorage.run("sandbox", "rm", sandbox)
        assert moorage.json("attach", "s")[-1]["result"]["text"] == "late [secret]\n"
