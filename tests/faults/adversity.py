"""What the fault tests share: the host in host/, and the checks on what a fault leaves behind."""

import contextlib
import sqlite3
import subprocess

from command import AGENT, BUILD, json_lines, wait_until
from ordeal import check_numbering, check_received, text_of
from processes import processes_of

HOST = BUILD / "fault-host"
TEXT = "0 1 2 [yes][yes]done"


def functions_in(refusal):
    addresses = refusal.split()[1:]
    names = subprocess.check_output(["addr2line", "-f", "-e", HOST, *addresses], input=b"")
    return " < ".join(names.decode().splitlines()[::2]).rpartition("is_refused < ")[2]


class Host:
    """One run of fault-host, to its end."""

    def __init__(self, moorage, provider, what, how):
        argv = [HOST, provider, AGENT, what, str(how)]
        run = subprocess.run(argv, env=moorage.env, capture_output=True, text=True, check=False)
        self.status = run.returncode
        self.notes = run.stderr.splitlines()
        self.refusals = sum(note.startswith("refused") for note in self.notes)
        lines = json_lines(run.stdout)
        self.jobs = [line for line in lines if "log" in line]
        self.holdings = [line for line in lines if "heap" in line]

    def complaints(self):
        """Each with the refusal that came last before it."""
        last = "refused"
        for note in self.notes + ([f"exit status {self.status}"] if self.status else []):
            if note.startswith("refused"):
                last = note
            else:
                yield f"{note}, after refusing {functions_in(last) or 'nothing'}"

    def check(self):
        complaints = list(self.complaints())
        assert not complaints, "\n".join(complaints)
        assert self.jobs
        for job in self.jobs:
            check_job(job)


def check_job(job):
    check_numbering(job["log"])
    assert job["text"] == text_of(job["log"]) == TEXT
    check_received(job["log"], job["received"], turns=1, answers=2)


def query(store, sql):
    with contextlib.closing(sqlite3.connect(store)) as database:
        return [value for (value,) in database.execute(sql)]


def check_nothing_is_left(moorage):
    assert moorage.json("sandbox", "ls") == []
    assert list(moorage.home.glob("sandboxes/*")) == []
    wait_until(lambda: not processes_of(moorage.home))
    assert query(moorage.home / "store.db", "PRAGMA integrity_check") == ["ok"]
