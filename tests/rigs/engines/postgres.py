"""Debian's PostgreSQL and PgBouncer, on private sockets, run by a user other than root.

with Postgres() as server:
    url = server.url(schema="mine")
    server.restart()
"""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

NOBODY = 65534
SUPERUSER = "postgres"
START_SECONDS = 120
PGBOUNCER = Path("/usr/sbin/pgbouncer")


def programs() -> Path | None:
    """The folder of the newest server's programs, or None if there is no server."""
    found = Path("/usr/lib/postgresql").glob("*/bin/postgres")
    newest = max(found, key=lambda path: float(path.parts[-3]), default=None)
    return newest.parent if newest else None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Postgres:
    """The superuser needs no password; every other role does. Keywords are server settings.

    With a certificate it also listens on a port of loopback, for TLS alone."""

    def __init__(
        self,
        standby_of: "Postgres | None" = None,
        certificate: Path | None = None,
        **settings: object,
    ) -> None:
        folder = programs()
        if not folder:
            raise FileNotFoundError("PostgreSQL is not installed: run ci/setup all")
        self.programs = folder
        self.folder = Path(tempfile.mkdtemp(prefix="moorage-pg-"))
        self.standby_of = standby_of
        self.port = free_port() if certificate else 5432
        self.socket = self.folder / f".s.PGSQL.{self.port}"
        self.log = self.folder / "log"
        self.settings = {"listen_addresses": "", "unix_socket_directories": self.folder, **settings}
        self.process: subprocess.Popen[bytes] | None = None
        self.as_owner: dict[str, Any] = {"cwd": self.folder, "env": {}}
        if os.geteuid() == 0:
            os.chown(self.folder, NOBODY, NOBODY)
            self.as_owner.update(user=NOBODY, group=NOBODY, extra_groups=[])
        if certificate:
            own = self.folder / "certificate.pem"
            write = ["sh", "-c", f"umask 077; cat >{own}"]
            subprocess.run(write, input=certificate.read_bytes(), check=True, **self.as_owner)
            self.settings.update(listen_addresses="127.0.0.1", port=self.port, ssl="on")
            self.settings.update(ssl_cert_file=own, ssl_key_file=own)

    def __enter__(self) -> Self:
        try:
            make = [self.programs / "initdb", "-U", SUPERUSER, "-E", "UTF8"]
            if self.standby_of:
                make = [self.programs / "pg_basebackup", "-Rcfast", "-d", self.standby_of.url()]
            subprocess.run(
                [*make, "--no-sync", "-D", "data"], check=True, capture_output=True, **self.as_owner
            )
            rules = f"local all {SUPERUSER} trust\nlocal all all scram-sha-256\n"
            rules += f"local replication {SUPERUSER} trust\nhostssl all all 127.0.0.1/32 trust\n"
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
        query = urlencode({"host": self.folder, "port": self.port, **parameters})
        return f"postgresql://{user}@/{database}?{query}"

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

    def psql(self, **parameters: object) -> list[str]:
        """The command line of a quiet psql, as the superuser."""
        return [
            str(self.programs / "psql"),
            "-XqAt",
            "-v",
            "ON_ERROR_STOP=1",
            self.url(**parameters),
        ]

    def sql(self, text: str, **parameters: object) -> str:
        done = subprocess.run(
            self.psql(**parameters),
            input=text,
            env={},
            text=True,
            stdout=subprocess.PIPE,
            check=True,
        )
        return done.stdout.strip()

    @contextlib.contextmanager
    def pooler(self, mode: str) -> Iterator[Path]:
        """PgBouncer, with two connections to this server. It gives the folder of its socket."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o777)
        (folder / "users").write_text(f'"{SUPERUSER}" ""\n')
        (folder / "settings").write_text(
            f"[databases]\npostgres = host={self.folder} port={self.port}\n"
            f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = {self.port}\n"
            f"auth_type = trust\nauth_file = {folder}/users\npool_mode = {mode}\n"
            f"default_pool_size = {2 if mode == 'transaction' else 20}\n"
        )
        with subprocess.Popen([PGBOUNCER, "-q", folder / "settings"], **self.as_owner) as process:
            try:
                while not (folder / self.socket.name).exists():
                    assert process.poll() is None, "PgBouncer did not start"
                    time.sleep(0.02)
                yield folder
            finally:
                process.kill()
