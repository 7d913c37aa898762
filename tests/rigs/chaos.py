"""Three hosts share 20 sessions in pods and one PostgreSQL, while all but the pods fail in turn.

The seed fixes the order of the faults and the pauses between them, but not what each interrupts.
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from command import json_lines, python_package, wait_until
from engines.kubernetes import BUSYBOX, SERVER, pod_name
from ordeal import TEXT, check_received, check_turn

HOSTS, SESSIONS = 3, 20
SCRIPT = "count 30 50; ask one; count 300; ask two; tool three; ask four; count 30 50"
RELAY_PORT = 6443
CONNECTIONS = "pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()"


class Host:
    """A process of chaos_host.py. All of its lives add to one report."""

    def __init__(self, prefix, env, report):
        self.prefix, self.env, self.report = prefix, env, report
        self.process = None

    def start(self, last_turn=1_000_000):
        self.kill()
        program = [sys.executable, Path(__file__).with_name("chaos_host.py")]
        argv = [*self.prefix, *program, BUSYBOX, str(SESSIONS), str(last_turn), SCRIPT]
        with self.report.open("ab") as out:
            out.write(b"\0")  # a kill may have cut the last line short
            out.flush()
            self.process = subprocess.Popen(argv, env=self.env, stdout=out)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self, seconds):
        self.process.send_signal(signal.SIGSTOP)
        thaw = threading.Timer(seconds, self.process.send_signal, [signal.SIGCONT])
        thaw.daemon = True
        thaw.start()

    def reported(self):
        lives = self.report.read_text().split("\0")
        return [line for text in lives for line in json_lines(text[: text.rfind("\n") + 1])]


class Chaos:
    def __init__(self, hosts, cluster, database, relay, seed):
        self.hosts, self.cluster, self.database, self.relay = hosts, cluster, database, relay
        self.chance = random.Random(seed)
        self.count = Counter()

    def kill_a_host(self):
        self.chance.choice(self.hosts).start()

    def freeze_a_host(self):
        self.chance.choice(self.hosts).freeze(self.chance.uniform(2, 20))

    def crash_the_database(self):
        self.database.restart(crash=True)

    def cut_the_database(self):
        self.database.sql(f"select pg_terminate_backend(pid) from {CONNECTIONS}")

    def crash_the_api_server(self):
        self.cluster.stop_api_server()
        self.cluster.start_api_server()

    def cut_the_api_server(self):
        pid = self.relay.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)

    def strike(self):
        """Every kind of fault, in some order."""
        faults = [self.kill_a_host, self.kill_a_host, self.freeze_a_host, self.crash_the_database]
        faults += [self.cut_the_database, self.crash_the_api_server, self.cut_the_api_server]
        self.chance.shuffle(faults)
        for fault in faults:
            time.sleep(self.chance.uniform(1, 4))
            assert [host.process.poll() for host in self.hosts] == [None] * HOSTS
            fault()
            self.count[fault.__name__] += 1


def turns_begun(moorage):
    """By each session."""
    time.sleep(0.5)
    return [int(info["turn"]) for info in moorage.json("sessions") if info.get("turn")]


def check_session(moorage, info, turns, reported):
    log = moorage.json("events", info["id"])
    assert [event["seq"] for event in log] == list(range(1, len(log) + 1))
    for turn in range(1, turns + 1):
        check_turn(log, str(turn), [])
    for line in reported:
        assert "seq" not in line or line["message"] == log[line["seq"] - 1]["message"]
        assert "turn" not in line or (line["status"], line["text"]) == ("completed", TEXT)
    begun, ended, received = moorage.sh(info["sandbox"], "cat setup received").split("\n", 2)
    assert (begun, ended) == ("begun", "ended")
    check_received(log, json_lines(received), turns)
    return len(log)


def check_outcome(moorage, cluster, strangers, hosts, turns):
    reported = [line for host in hosts for line in host.reported()]
    errors = [line for line in reported if "error" in line]
    assert [line for line in errors if not line["retryable"]] == []
    sessions = moorage.json("sessions")
    sandboxes = {info["id"] for info in moorage.json("sandbox", "ls")}
    assert len(sessions) == len(sandboxes) == SESSIONS
    moorage.run("reap", timeout=600)  # a creator that lost the API server leaves its pod
    pods = {name: pod for name, pod in cluster.pods().items() if name not in strangers}
    assert set(pods) == set(map(pod_name, sandboxes))
    assert len({pod["spec"]["nodeName"] for pod in pods.values()}) == 2
    events = sum(
        check_session(moorage, info, turns, [r for r in reported if r["session"] == info["id"]])
        for info in sessions
    )
    print(f"{turns} turns each, {events} events, {len(errors)} calls repeated")


def survive(moorage, cluster, database, folder, seed):
    """Leaves the store with no sandbox."""
    prefix, strangers = cluster.host.network_prefix, set(cluster.pods())
    user = {"token": cluster.token}
    config = cluster.write_kubeconfig(folder / "relayed", user, f"{SERVER}:{RELAY_PORT}")
    env = {**moorage.env, **python_package(), "KUBECONFIG": str(config)}
    moorage.env["KUBECONFIG"] = str(config)
    listen = f"TCP-LISTEN:{RELAY_PORT},bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=256"
    relay = subprocess.Popen(
        [*prefix, "socat", "-lf/dev/null", listen, "TCP:127.0.0.1:443,nodelay"],
        env=cluster.host.env,
    )
    hosts = [Host(prefix, env, folder / f"host{i}.jsonl") for i in range(HOSTS)]
    chaos = Chaos(hosts, cluster, database, relay, seed)
    try:
        for host in hosts:
            host.start()
        chaos.strike()  # while the sandboxes are made
        wait_until(lambda: len(turns_begun(moorage)) == SESSIONS, 600)
        chaos.strike()
        chaos.strike()
        for host in hosts:
            host.kill()
        wait_until(lambda: not database.sql(f"select pid from {CONNECTIONS}"), 120)
        turns = max(turns_begun(moorage))
        for host in hosts:
            host.start(turns)
        assert [host.process.wait(600) for host in hosts] == [0] * HOSTS
        print(dict(chaos.count))
        check_outcome(moorage, cluster, strangers, hosts, turns)
    finally:
        for host in hosts:
            host.kill()
        moorage.close()
        relay.kill()
        relay.wait()
