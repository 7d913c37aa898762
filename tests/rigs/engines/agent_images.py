"""Images for a real agent that have no Node."""

import platform
import tarfile
from pathlib import Path

import pytest
from command import ROOT
from engines.images import GLIBC, Rootfs, find, libraries

LOADER = "ld-linux-x86-64.so.2"
LIBSTDCXX = ["libstdc++.so.6", "libgcc_s.so.1"]


def glibc_image(path: Path, has_libstdcxx: bool = True) -> Path:
    """This machine's glibc, libstdc++, bash and git. The utilities are BusyBox's."""
    programs = {f"usr/bin/{name}": find(name) for name in ("bash", "git")}
    libc = next(library for library in libraries(find("bash")) if library.name == "libc.so.6")
    names = [*GLIBC, *LIBSTDCXX] if has_libstdcxx else GLIBC
    programs.update({f"usr/lib/{name}": libc.with_name(name) for name in names})
    with tarfile.open(path, "w") as tar:
        Rootfs(tar, programs)
    return path


class RootfsApart(Rootfs):
    """Keeps this machine's libraries where only its own programs look, which frees /usr/lib."""

    def copy(self, name: str, source: Path) -> None:
        content = source.read_bytes()
        if name.startswith("usr/bin/"):
            content = content.replace(f"/lib64/{LOADER}".encode(), f"/apart/{LOADER}".encode(), 1)
        else:
            name = (
                f"{'apart' if source.name == LOADER else 'usr/lib/x86_64-linux-gnu'}/{source.name}"
            )
        self.add(name, tarfile.REGTYPE, content=content)


def files_of(libc: str) -> list[Path]:
    if libc == "musl":
        return [Path("/lib/ld-musl-x86_64.so.1")]
    folder = ROOT / f"build/tools/{libc}/x86_64-conda-linux-gnu/sysroot/lib64"
    return [folder / name for name in (LOADER, "libc.so.6", *GLIBC)]


def other_libc_image(path: Path, libc: str, has_libstdcxx: bool = False) -> Path:
    """What comes into it finds `libc`: musl, glibc-2.17 or glibc-2.28."""
    files = files_of(libc)
    if has_libstdcxx:
        files += [ROOT / "build/tools/libstdcxx/lib" / name for name in LIBSTDCXX]
    if platform.machine() != "x86_64" or not all(file.exists() for file in files):
        pytest.skip(f"there is no {libc} for x86-64: run `ci/setup all` there, with micromamba")
    with tarfile.open(path, "w") as tar:
        root = RootfsApart(tar, {f"usr/bin/{name}": find(name) for name in ("bash", "git")})
        for file in files:
            root.add(f"usr/lib/{file.name}", tarfile.REGTYPE, content=file.read_bytes())
    return path
