#!/usr/bin/env python3
"""Measures what a session in a pod costs its host and PostgreSQL: fleet.py [SESSIONS [SECONDS]].

It prints the figures of docs/deployment.md. It needs what `ci/setup all` installs, and root.
"""

import contextlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "rigs"))
from command import python_package
from engines.kubernetes import BUSYBOX, Cluster, running_cluster
from engines.postgres import Postgres

SESSIONS = int(sys.argv[1]) if len(sys.argv) > 1 else 20
SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 60
SETTLE_SECONDS = 12  # PostgreSQL's statistics can be ten seconds late
STATES = ["idle", "watched", "waiting", "streaming"]
TRANSACTIONS = "select sum(xact_commit + xact_rollback) from pg_stat_database"
CONNECTIONS = "select count(*) - 1 from pg_stat_activity where backend_type = 'client backend'"
TABLES = "select relid::regclass from pg_stat_user_tables"

Figures = dict[str, float]


def family(pid: int) -> Iterator[Path]:
    """The threads of a process and of its children."""
    for thread in Path(f"/proc/{pid}/task").iterdir():
        yield thread
        for child in (thread / "children").read_text().split():
            yield Path(f"/proc/{child}")


def cpu_ms(pid: int) -> float:
    total = 0
    for thread in family(pid):
        with contextlib.suppress(OSError):
            total += int((thread / "schedstat").read_text().split()[0])
    return total / 1e6


class Meter:
    def __init__(self, host: "subprocess.Popen[str]", cluster: Cluster, database: Postgres) -> None:
        self.host, self.cluster, self.database = host, cluster, database

    def enter(self, state: str) -> int:
        """Returns how many events the host has read."""
        assert self.host.stdin and self.host.stdout
        print(state, file=self.host.stdin, flush=True)
        return int(self.host.stdout.readline())

    def levels(self) -> Figures:
        process = Path(f"/proc/{self.host.pid}")
        [memory] = re.findall(r"RssAnon:\s*(\d+)", (process / "status").read_text())
        return {
            "Host memory, KiB": int(memory),
            "Host descriptors": len(os.listdir(process / "fd")),
        }

    def counters(self) -> Figures:
        assert self.database.process
        return {
            "Events a second": self.enter("unchanged"),
            "Host CPU, ms a second": cpu_ms(self.host.pid),
            "Database CPU, ms a second": cpu_ms(self.database.process.pid),
            "Transactions a second": int(self.database.sql(TRANSACTIONS)),
            "Pod commands a second": self.cluster.count_execs(),
        }

    def measure(self, state: str, base: Figures) -> Figures:
        self.enter(state)
        time.sleep(SETTLE_SECONDS)
        before, began = self.counters(), time.monotonic()
        time.sleep(SECONDS)
        after, seconds = self.counters(), time.monotonic() - began
        levels = {name: (now - base[name]) / SESSIONS for name, now in self.levels().items()}
        rates = {name: (after[name] - before[name]) / seconds / SESSIONS for name in after}
        shared = {"Database connections, in all": int(self.database.sql(CONNECTIONS))}
        return levels | rates | shared

    def stored(self) -> tuple[int, int, int]:
        """Rows, the bytes that they hold, and the bytes on disk with indexes."""
        self.database.sql("vacuum full")
        size = "count(*), coalesce(sum(pg_column_size(t)), 0), pg_total_relation_size('{0}')"
        query = f"select {size} from {{0}} t".format
        tables = [self.database.sql(query(name)) for name in self.database.sql(TABLES).split()]
        rows, held, disk = (sum(int(table.split("|")[i]) for table in tables) for i in range(3))
        return rows, held, disk


def report(meter: Meter) -> None:
    meter.enter("one")
    time.sleep(SETTLE_SECONDS)
    base = meter.levels()
    meter.enter("idle")
    rows, held, disk = meter.stored()
    columns = [meter.measure(state, base) for state in STATES]
    print("| Per session |", " | ".join(state.title() for state in STATES), "|")
    print("|---" * (1 + len(STATES)) + "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.3g}" for column in columns), "|")
    print(f"\nThe host with one idle session: {base}")
    print(f"A session of one short turn: {rows / SESSIONS:.0f} rows, {held / SESSIONS:.0f} bytes")
    more_rows, _, more_disk = meter.stored()
    print(f"An event: {(more_disk - disk) / (more_rows - rows):.0f} bytes, with its index")


def main() -> None:
    with running_cluster() as cluster, Postgres() as database:
        env = {
            "MOORAGE_HOME": str(cluster.folder / "home"),
            "MOORAGE_STORE": database.url(),
            "KUBECONFIG": str(cluster.kubeconfig),
            **python_package(),
        }
        program = [sys.executable, str(Path(__file__).with_name("fleet_host.py"))]
        argv = [*cluster.host.network_prefix, *program, BUSYBOX, str(SESSIONS)]
        with subprocess.Popen(argv, env=env, stdin=-1, stdout=-1, text=True) as host:
            try:
                report(Meter(host, cluster, database))
            finally:
                host.kill()


main()
