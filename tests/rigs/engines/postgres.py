"""Debian's PostgreSQL on a private socket, with no TCP port, run by a user other than root.

with Postgres() as server:
    url = server.url(schema="mine")
    server.restart()
"""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

NOBODY = 65534
SUPERUSER = "postgres"
START_SECONDS = 120


def programs() -> Path | None:
    """The folder of the newest server's programs, or None if there is no server."""
    found = Path("/usr/lib/postgresql").glob("*/bin/postgres")
    newest = max(found, key=lambda path: float(path.parts[-3]), default=None)
    return newest.parent if newest else None


class Postgres:
    """The superuser needs no password; every other role does. Keywords are server settings."""

    def __init__(self, **settings: object) -> None:
        folder = programs()
        if not folder:
            raise FileNotFoundError("PostgreSQL is not installed: run ci/setup all")
        self.programs = folder
        self.folder = Path(tempfile.mkdtemp(prefix="moorage-pg-"))
        self.socket = self.folder / ".s.PGSQL.5432"
        self.log = self.folder / "log"
        self.settings = {"listen_addresses": "", "unix_socket_directories": self.folder, **settings}
        self.process: subprocess.Popen[bytes] | None = None
        self.as_owner: dict[str, Any] = {"cwd": self.folder, "env": {}}
        if os.geteuid() == 0:
            os.chown(self.folder, NOBODY, NOBODY)
            self.as_owner.update(user=NOBODY, group=NOBODY, extra_groups=[])

    def __enter__(self) -> Self:
        try:
            initdb = [self.programs / "initdb", "-U", SUPERUSER, "-E", "UTF8", "--no-sync", "data"]
            subprocess.run(initdb, check=True, capture_output=True, **self.as_owner)
            rules = f"local all {SUPERUSER} trust\nlocal all all scram-sha-256\n"
            (self.folder / "data" / "pg_hba.conf").write_text(rules)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def url(self, user: str = SUPERUSER, database: str = "postgres", **parameters: object) -> str:
        """`user` may end with `:PASSWORD`."""
        return f"postgresql://{user}@/{database}?{urlencode({'host': self.folder, **parameters})}"

    def start(self) -> None:
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        with self.log.open("ab") as log:
            server = [self.programs / "postgres", "-D", "data", *options]
            self.process = subprocess.Popen(server, stdout=log, stderr=log, **self.as_owner)
        deadline = time.monotonic() + START_SECONDS
        ready = [self.programs / "pg_isready", "-q", "-d", self.url()]
        while subprocess.run(ready, check=False, env={}).returncode:
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text()}")
            time.sleep(0.05)

    def stop(self, crash: bool = False) -> None:
        """After a crash, the next start recovers from the write-ahead log."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.process.wait()
            self.process = None

    def restart(self, crash: bool = False) -> None:
        self.stop(crash)
        self.start()

    def psql(self) -> list[str]:
        """The command line of a quiet psql, as the superuser."""
        return [str(self.programs / "psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", self.url()]

    def sql(self, text: str) -> str:
        done = subprocess.run(
            self.psql(), input=text, env={}, text=True, stdout=subprocess.PIPE, check=True
        )
        return done.stdout.strip()
