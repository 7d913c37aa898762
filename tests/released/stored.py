"""What each release stored. `ci/freeze` runs this file to add that of a new release.

stored/VERSION/fields.txt lists the members of every stored struct. Beside it, for each store:

    store.sql      the database
    home.tar.gz    MOORAGE_HOME: sandboxes' folders and snapshots
    shown.json     the ids of these, and what the release's own command said about them
"""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from command import AGENT, BUILD, ROOT, Moorage, python_package, wait_until
from engines.postgres import Postgres

HERE = Path(__file__).parent
STORED = HERE / "stored"
SANDBOX_UID = 65532
CAP_SYS_ADMIN = 21
SESSIONS = ["talk", "running", "asking", "calling"]
MANIFEST = {"files": [{"path": "made.txt", "content": "by the manifest"}]}


def current_fields():
    pattern = re.compile(r"MR_FIELD\((\w+), (\w+), (MR_\w+)")
    sources = (path.read_text() for path in (ROOT / "core").rglob("*.c"))
    fields = {" ".join(found) for text in sources for found in pattern.findall(text)}
    # A release's list has the names that its structs had in C, which nothing stores.
    fields = {re.sub("^mr_session_profile ", "mr_outfit ", field) for field in fields}
    return {field for field in fields if not field.startswith("mr_kube_credentials ")}


def host_command(moorage, package, *args):
    return {"args": [sys.executable, HERE / "host.py", *args], "env": {**moorage.env, **package}}


def leave_work(moorage, package):
    """Has a host with that Python package begin its work, and kills it. Returns the ids."""
    command = host_command(moorage, package, "begin", AGENT, moorage.home.parent)
    with subprocess.Popen(**command, stdout=subprocess.PIPE) as host:
        try:
            return json.loads(host.stdout.readline())
        finally:
            host.kill()


def keyed_sandbox(moorage):
    manifest = moorage.home.with_name("manifest.json")
    manifest.write_text(json.dumps(MANIFEST))
    options = ["--key", "k", "--tenant", "acme", "--setup", "true", "--manifest", manifest]
    return moorage.sandbox(*options)


def show(moorage, sandbox):
    """Leaves out what a reboot changes."""

    def rows(*args, without=()):
        return [{k: v for k, v in row.items() if k not in without} for row in moorage.json(*args)]

    return {
        "sandboxes": rows("sandbox", "ls", without=["status"]),
        "sessions": rows("sessions", without=["status"]),
        "snapshots": rows("snapshots"),
        "processes": rows("ps", sandbox, without=["status", "exit_code", "pid"]),
        "ports": rows("ports", sandbox, without=["url"]),
        "diff": moorage.run("diff", sandbox).stdout.decode(),
        "history": rows("history", "talk", without=["last_seq"]),
        "events": {session: rows("events", session) for session in SESSIONS},
    }


def marks(home):
    return {str(home): "@HOME@", str(AGENT): "@AGENT@"}


def without_paths(text, home):
    for path, mark in marks(home).items():
        text = text.replace(path, mark)
    assert str(home.parent) not in text and str(ROOT) not in text
    return text


def with_paths(text, home):
    for path, mark in marks(home).items():
        text = text.replace(mark, path)
    return text


def dump_sqlite(home):
    with contextlib.closing(sqlite3.connect(home / "store.db")) as store:
        pragmas = [
            f"PRAGMA {name} = {store.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        return "\n".join([*pragmas, *store.iterdump(), ""])


def dump_postgres(server):
    command = [server.programs / "pg_dump", "--no-owner", "--schema=moorage", server.url()]
    dump = subprocess.check_output(command, env={}, encoding="utf-8")
    return re.sub(r"(?m)^(--.*|\\(un)?restrict .*)?\n", "", dump)


def pack_home(home, archive):
    def anonymous(entry):
        if Path(entry.name).name.startswith(("store.db", "cgroups")):
            return None
        if entry.isfile():
            content = (home / entry.name).read_bytes().decode("latin-1")
            assert without_paths(content, home) == content, entry.name
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        return entry

    for spec in home.glob("sandboxes/*/spec.json"):
        spec.write_text(without_paths(spec.read_text(), home))
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(home, ".", filter=anonymous)


def has_sandbox_user():
    """Whether a sandbox's files belong to a user of their own, as when a real root starts it."""
    bounds = re.search(r"CapBnd:\s*(\w+)", Path("/proc/self/status").read_text())[1]
    return os.geteuid() == 0 and int(bounds, 16) >> CAP_SYS_ADMIN & 1


def unpack(fixture, moorage, server=None):
    """Puts a fixture where the command finds it, as after a reboot. Returns its shown.json."""
    home = moorage.home
    home.mkdir()
    subprocess.run(["tar", "-xpzof", fixture / "home.tar.gz", "-C", home], check=True)
    for spec in home.glob("sandboxes/*/spec.json"):
        spec.write_text(with_paths(spec.read_text(), home))
        if has_sandbox_user():
            own = [spec.with_name(name) for name in ("workspace", "home", "tmp", "state")]
            subprocess.run(["chown", "-hR", f"{SANDBOX_UID}:{SANDBOX_UID}", *own], check=True)
    sql = with_paths((fixture / "store.sql").read_text("utf-8"), home)
    if server:
        server.sql(f"SET client_min_messages = error; DROP SCHEMA IF EXISTS moorage CASCADE; {sql}")
        moorage.env["MOORAGE_STORE"] = server.url()
    else:
        with contextlib.closing(sqlite3.connect(home / "store.db")) as store:
            store.executescript(sql)
    return json.loads(with_paths((fixture / "shown.json").read_text(), home))


def make(fixture, server=None):
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(Moorage(Path(scratch, "home"))) as moorage,
    ):
        home = moorage.home
        if server:
            moorage.env["MOORAGE_STORE"] = server.url()
        ids = {"keyed": keyed_sandbox(moorage), **leave_work(moorage, python_package())}
        shown = json.dumps({**ids, "shown": show(moorage, ids["sandbox"])})

        # One turn ends with no host there, so that only its journal knows.
        moorage.sh(ids["sandbox"], ": >/tmp/go")
        journals = list(home.rglob("*.ndjson"))
        ended = re.compile(rb'"second".*end_turn', re.DOTALL)
        wait_until(lambda: any(ended.search(path.read_bytes()) for path in journals))

        fixture.mkdir(parents=True)
        sql = dump_postgres(server) if server else dump_sqlite(home)
        (fixture / "store.sql").write_text(without_paths(sql, home), "utf-8")
        (fixture / "shown.json").write_text(without_paths(shown, home) + "\n")
        pack_home(home, fixture / "home.tar.gz")


def add_release(folder):
    with tempfile.TemporaryDirectory() as scratch, Postgres(fsync="off") as server:
        draft = Path(scratch, "draft")
        make(draft / "sqlite")
        make(draft / "postgresql", server)
        (draft / "fields.txt").write_text("".join(f"{line}\n" for line in sorted(current_fields())))
        shutil.copytree(draft, folder)


if __name__ == "__main__":
    version = subprocess.check_output([BUILD / "moorage", "--version"], text=True).split()[1]
    if (STORED / version).exists():
        print(f"What {version} stored is already frozen, and stays as it is.")
    else:
        add_release(STORED / version)
