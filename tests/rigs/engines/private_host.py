"""A machine within this one, for container engines and other daemons.

Engines make bridges, firewall rules, cgroups and files under /var. Here they get namespaces and
cgroups of their own, a network with only a loopback, and system folders whose changes are thrown
away. The rest of the file system is shared, so a socket in `host.folder` is reached from outside.

    with PrivateHost() as host:     # or raises Unavailable, whose text is a reason to skip
        host.start("sshd", ["/usr/sbin/sshd", "-D"])
        host.run(["ip", "address"])
        with host.network():
            socket.create_connection(("127.0.0.1", 22))
"""

import contextlib
import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

Argv = Sequence[str | Path]

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
CGROUPS = Path("/sys/fs/cgroup")
CLONE_NEWNET = 0x40000000
UNSHARE = "--net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc"

# FOLDER, then FOLDER_NAME:CONTROLLERS for each cgroup hierarchy. It lives until its input ends.
BOOT = r"""
set -e
folder=$1; shift
ip link set lo up
for path in /run /dev/shm; do mount -t tmpfs tmpfs $path; done
for path in /var/lib /var/log /var/tmp /var/cache; do
    mkdir -p "$folder/fresh$path"; mount --bind "$folder/fresh$path" $path
done
for path in /etc /opt ~root; do
    mkdir -p "$folder/upper$path" "$folder/work$path"
    mount -t overlay overlay -o "lowerdir=$path,upperdir=$folder/upper$path" \
        -o "workdir=$folder/work$path" $path
done
rm -f /etc/hosts /etc/resolv.conf
echo "127.0.0.1 localhost $(uname -n)" >/etc/hosts
echo "nameserver 127.0.0.1" >/etc/resolv.conf
umount -R /sys; mount -t sysfs sysfs /sys; mount -t tmpfs tmpfs /sys/fs/cgroup
for hierarchy; do
    path=/sys/fs/cgroup/${hierarchy%:*}; mkdir "$path"
    case ${hierarchy#*:} in
    "") mount -t cgroup2 cgroup2 "$path" ;;
    name=*) mount -t cgroup -o "none,${hierarchy#*:}" cgroup "$path" ;;
    *) mount -t cgroup -o "${hierarchy#*:}" cgroup "$path" ;;
    esac
done
mount --make-rshared /
echo ready
exec catatonit -- cat
"""


class Unavailable(Exception):
    """This machine cannot run what a test needs."""


def need(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program, path=PATH):
            raise Unavailable(f"{program} is not installed: run `ci/setup all`")


def own_cgroups() -> Iterator[tuple[str, str, Path]]:
    """For each hierarchy: its folder's name, its controllers, and this process's cgroup."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        name = controllers.removeprefix("name=") or "unified"
        yield name, controllers, CGROUPS / name / path.lstrip("/")


def remove_cgroup(cgroup: Path) -> None:
    """A cgroup stays busy for a moment after its last process is killed."""
    deadline = time.monotonic() + 60
    while cgroup.exists():
        try:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                os.rmdir(folder)
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


class PrivateHost:
    folder: Path
    """Scratch space, with a path short enough for sockets. It is the same inside and outside."""

    prefix: list[str]
    """Runs a command inside. The command is a child of the prefix, so signals do not reach it."""

    network_prefix: list[str]
    """Runs a command on the private network but otherwise outside, as the same process."""

    def __enter__(self) -> "PrivateHost":
        if os.geteuid() != 0:
            raise Unavailable("a private host for daemons needs root")
        if (CGROUPS / "cgroup.controllers").exists():
            raise Unavailable("a private host for daemons needs the controllers on cgroup v1")
        need("unshare", "nsenter", "ip", "catatonit")
        with contextlib.ExitStack() as self._undo:
            self.folder = Path(tempfile.mkdtemp(prefix="host-", dir="/tmp"))
            self._undo.callback(shutil.rmtree, self.folder)
            self.folder.chmod(0o755)
            self.env = {"PATH": PATH, "HOME": os.path.expanduser("~root")}
            self._daemons: dict[str, subprocess.Popen[bytes]] = {}
            self._boot(self._make_cgroups())
            self._undo = self._undo.pop_all()
        return self

    def __exit__(self, *failure: object) -> None:
        self._undo.close()

    def _make_cgroups(self) -> list[str]:
        """Returns the prefix that joins them."""
        self._cgroups = []
        try:
            for _, controllers, parent in own_cgroups():
                cgroup = parent / f"moorage-{self.folder.name}"
                cgroup.mkdir()
                self._undo.callback(remove_cgroup, cgroup)
                self._cgroups.append(cgroup)
                if controllers == "cpuset":
                    for name in ("cpuset.cpus", "cpuset.mems"):
                        (cgroup / name).write_text((parent / name).read_text())
        except OSError as error:
            raise Unavailable(f"cannot make cgroups for a private host: {error}") from error
        joins = [f"echo $$ >{shlex.quote(str(path))}/cgroup.procs" for path in self._cgroups]
        return ["sh", "-ec", "; ".join([*joins, 'exec "$@"']), "sh"]

    def _boot(self, join: list[str]) -> None:
        hierarchies = [f"{name}:{controllers}" for name, controllers, _ in own_cgroups()]
        unshare = ["unshare", *UNSHARE.split(), "--propagation", "private"]
        argv = [*join, *unshare, "sh", "-c", BOOT, "sh", str(self.folder), *hierarchies]
        self._init = subprocess.Popen(
            argv, env=self.env, stdin=-1, stdout=-1, stderr=-1, start_new_session=True
        )
        assert self._init.stdout
        if self._init.stdout.readline() != b"ready\n":
            reason = self._init.communicate()[1].decode().strip()
            raise Unavailable(f"cannot make a private host: {reason}")
        self._undo.callback(self._halt)
        self.pid = int(Path(f"/proc/{self._init.pid}/task/{self._init.pid}/children").read_text())
        self.network_prefix = ["nsenter", "-t", str(self.pid), "-n"]
        self.prefix = [*join, *self.network_prefix, "-m", "-p", "-u", "-i", "-C"]

    def _halt(self) -> None:
        """The end of its first process ends all the others, but a frozen one must be thawed."""
        assert self._init.stdin
        self._init.stdin.close()
        while self._init.poll() is None:
            for cgroup in self._cgroups:
                with contextlib.suppress(OSError):
                    for state in cgroup.rglob("freezer.state"):
                        state.write_text("THAWED")
            time.sleep(0.05)
        for process in (self._init, *self._daemons.values()):
            with process:
                process.wait()

    def run(self, argv: Argv, **options: Any) -> str:
        """Runs a command inside to its end, and returns its output. It must succeed."""
        options = {"env": self.env, "timeout": 300, **options}
        done = subprocess.run([*self.prefix, *argv], capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{argv}: exit {done.returncode}: {done.stderr}"
        return str(done.stdout)

    def start(self, name: str, argv: Argv, env: dict[str, str] | None = None) -> None:
        """Starts a daemon inside. Its output is added to NAME.log in the folder."""
        with open(self.folder / f"{name}.log", "ab") as log:
            self._daemons[name] = subprocess.Popen(
                [*self.prefix, *argv],
                env={**self.env, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def stop(self, name: str, signal: int = 9) -> None:
        """Signals a daemon, and waits for it to end."""
        daemon = self._daemons.pop(name)
        for child in Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split():
            os.kill(int(child), signal)
        daemon.wait(120)

    def wait_for(self, name: str, is_ready: Callable[[], object], seconds: float = 180) -> None:
        """Waits for a daemon, or fails with the end of its log. An OSError means "not yet"."""
        deadline = time.monotonic() + seconds
        while self._daemons[name].poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if is_ready():
                    return
            time.sleep(0.1)
        log = (self.folder / f"{name}.log").read_text(errors="replace")
        raise AssertionError(f"{name} did not start:\n{log[-4000:]}")

    @contextlib.contextmanager
    def network(self) -> Iterator[None]:
        """Sockets, threads and processes that this thread makes meanwhile are on the network."""
        libc = ctypes.CDLL(None, use_errno=True)

        def enter(namespace: int) -> None:
            if libc.setns(namespace, CLONE_NEWNET) != 0:
                raise OSError(ctypes.get_errno(), "cannot change the network namespace")

        with open("/proc/thread-self/ns/net") as outer, open(f"/proc/{self.pid}/ns/net") as inner:
            enter(inner.fileno())
            try:
                yield
            finally:
                enter(outer.fileno())
