"""Root file systems for container images, as tar files made from this machine's own programs."""

import io
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

FOLDERS = "usr usr/bin usr/lib etc opt proc sys dev run root home var var/lib".split()
LINKS = {"bin": "usr/bin", "sbin": "usr/bin", "lib": "usr/lib", "lib64": "usr/lib"}
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n",
    "etc/group": "root:x:0:\nuser:x:1000:\n",
}
# Agents bring programs of their own, which expect these beside libc.
GLIBC = "libdl.so.2 libm.so.6 libpthread.so.0 librt.so.1 libutil.so.1".split()


def find(program: str) -> Path:
    path = shutil.which(program)
    assert path, f"{program} is not installed: run `ci/setup all`"
    return Path(path).resolve()


def libraries(program: Path) -> list[Path]:
    """With the loader. A static program has none."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return [Path(path) for path in re.findall(r"(/\S+) \(0x", listing)]


def owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


class Rootfs:
    """BusyBox, the users `root` and `user` (1000), and what is added."""

    def __init__(self, tar: tarfile.TarFile, programs: dict[str, Path]) -> None:
        self.tar = tar
        for name in FOLDERS:
            self.add(name, tarfile.DIRTYPE)
        for name in ("tmp", "var/tmp"):
            self.add(name, tarfile.DIRTYPE, mode=0o1777)
        self.add("home/user", tarfile.DIRTYPE, owner=1000)
        for name, target in LINKS.items():
            self.link(name, target)
        for name, text in FILES.items():
            self.add(name, tarfile.REGTYPE, mode=0o644, content=text.encode())

        programs = {"usr/bin/busybox": find("busybox"), **programs}
        needed = {f"usr/lib/{path.name}": path for p in programs.values() for path in libraries(p)}
        for name, path in {**programs, **needed}.items():
            self.copy(name, path)
        for applet in subprocess.check_output(["busybox", "--list"], text=True).split():
            if f"usr/bin/{applet}" not in programs:
                self.link(f"usr/bin/{applet}", "busybox")

    def add(
        self, name: str, kind: bytes, mode: int = 0o755, owner: int = 0, content: bytes = b""
    ) -> None:
        entry = tarfile.TarInfo(name)
        entry.type, entry.mode, entry.size = kind, mode, len(content)
        entry.uid = entry.gid = owner
        self.tar.addfile(entry, io.BytesIO(content))

    def link(self, name: str, target: str) -> None:
        entry = tarfile.TarInfo(name)
        entry.type, entry.linkname = tarfile.SYMTYPE, target
        self.tar.addfile(entry)

    def copy(self, name: str, source: Path) -> None:
        self.tar.add(source.resolve(), name, filter=owned_by_root)


def busybox_image(path: Path, agent: Path) -> Path:
    """BusyBox alone, and `agent`, the built scripted agent, at /opt/agent."""
    with tarfile.open(path, "w") as tar:
        Rootfs(tar, {"opt/agent": agent})
    return path


def node_image(path: Path) -> Path:
    """What a real agent needs: glibc, bash, git, Node and npm. The utilities are BusyBox's."""
    programs = {f"usr/bin/{name}": find(name) for name in ("bash", "git", "node")}
    libc = next(library for library in libraries(find("bash")) if library.name == "libc.so.6")
    programs.update({f"usr/lib/{name}": libc.with_name(name) for name in GLIBC})
    with tarfile.open(path, "w") as tar:
        root = Rootfs(tar, programs)
        root.add("usr/lib/node_modules", tarfile.DIRTYPE)
        root.copy("usr/lib/node_modules/npm", find("npm").parents[1])
        root.link("usr/bin/npm", "../lib/node_modules/npm/bin/npm-cli.js")
    return path
