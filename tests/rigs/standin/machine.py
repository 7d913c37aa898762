"""A stand-in's sandbox, in which commands really run."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[3]
AGENT = Path(os.environ.get("MOORAGE_BUILD", CHECKOUT / "build/dev")).resolve() / "scripted-agent"
PATH = "/usr/local/bin:/usr/bin:/bin"


class Machine:
    """Namespaces of its own, with no network. It has the host's /usr and /etc, read-only, and the
    scripted agent at /opt/agent. All else is in the folder `root`, which outlasts `stop`."""

    def __init__(
        self,
        root: Path,
        home: str = "/home/user",
        env: Mapping[str, str] | None = None,
        copy_of: Path | None = None,
        mounts: Mapping[str, Path] | None = None,
        hosts: Path | None = None,  # its own /etc/hosts, which it can write
    ) -> None:
        self.root, self.home, self.hosts = root, home, hosts
        self.env = {"PATH": PATH, "HOME": home, **(env or {})}
        self.mounts = {"/usr": "/usr", "/etc": "/etc", "/opt/agent": AGENT, **(mounts or {})}
        self.pid = 0  # of its first process, as the host sees it
        if copy_of:
            subprocess.run(["cp", "-a", copy_of, root], check=True)
        else:
            for folder in (home, "/tmp", "/var/tmp"):
                self.path(folder).mkdir(parents=True, exist_ok=True)
            for name in ("bin", "sbin", "lib", "lib64"):
                (root / name).symlink_to(f"usr/{name}")
        self.start()

    def path(self, inside: str) -> Path:
        """Where the host has a file. A relative path starts at home."""
        return self.root / os.path.normpath(os.path.join(self.home, inside)).lstrip("/")

    def start(self) -> None:
        """It lasts as long as its stdin is open, so it cannot outlive the tests."""
        argv = ["bwrap", "--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0"]
        argv += ["--bind", str(self.root), "/", "--proc", "/proc", "--dev", "/dev"]
        for inside, outside in self.mounts.items():
            argv += ["--ro-bind", str(outside), inside]
        if self.hosts:
            argv += ["--bind", str(self.hosts), "/etc/hosts"]
        argv += ["--info-fd", "2", "--as-pid-1"]
        argv += ["env", "--ignore-signal=CHLD", "cat"]  # so that orphans are reaped
        self._init = subprocess.Popen(argv, stdin=-1, stdout=-1, stderr=-1, env={"PATH": PATH})
        assert self._init.stdin and self._init.stdout and self._init.stderr
        os.write(self._init.stdin.fileno(), b"\n")
        assert self._init.stdout.readline(), self._init.stderr.read()
        self.pid = json.loads(self._init.stderr.read1())["child-pid"]  # type: ignore[attr-defined]

    def popen(
        self,
        argv: Sequence[str],
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> subprocess.Popen[bytes]:
        """Streams are pipes by default. The process is the command's parent, and ends as it does;
        the two are in a new process group."""
        enter = ["nsenter", f"--target={self.pid}", "-U", "-m", "-p", "-n", "-i", "-u", "--root"]
        enter += ["--preserve-credentials", "env", f"--chdir={cwd or self.home}", "--"]
        options = {"stdin": -1, "stdout": -1, "stderr": -1, "start_new_session": True, **options}
        return subprocess.Popen([*enter, *argv], env={**self.env, **(env or {})}, **options)

    def run(
        self, argv: Sequence[str], input: bytes = b"", **options: Any
    ) -> subprocess.CompletedProcess[bytes]:
        process = self.popen(argv, **options)
        out, err = process.communicate(input)
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def pids(self) -> list[int]:
        """Of the commands and all that they started, as the host sees them."""
        ours, found = os.readlink(f"/proc/{self.pid}/ns/pid"), []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{name}/ns/pid") == ours and int(name) != self.pid:
                    found.append(int(name))
        return found

    def pause(self) -> None:
        stopped: set[int] = set()
        while fresh := set(self.pids()) - stopped:
            self._signal(fresh, signal.SIGSTOP)
            stopped |= fresh

    def resume(self) -> None:
        """nsenter stops when its child does, and must be woken too."""
        pids = set(self.pids())
        self._signal(pids, signal.SIGCONT)
        self._signal({_parent(pid) for pid in pids} - {0}, signal.SIGCONT)

    def stop(self) -> None:
        """Ends every process, and keeps the files."""
        if self.pid:
            self.resume()
            self._signal({self.pid}, signal.SIGKILL)
            self._init.communicate()
        self.pid = 0

    def destroy(self) -> None:
        self.stop()
        shutil.rmtree(self.root, ignore_errors=True)

    @staticmethod
    def _signal(pids: set[int], number: int) -> None:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


def _parent(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    except OSError:
        return 0
