"""Images for a real agent that have no Node."""

import tarfile
from pathlib import Path

from engines.images import GLIBC, Rootfs, find, libraries


def glibc_image(path: Path, has_libstdcxx: bool = True) -> Path:
    """Glibc, bash and git. The utilities are BusyBox's."""
    programs = {f"usr/bin/{name}": find(name) for name in ("bash", "git")}
    libc = next(library for library in libraries(find("bash")) if library.name == "libc.so.6")
    names = GLIBC + ["libstdc++.so.6", "libgcc_s.so.1"] * has_libstdcxx
    programs.update({f"usr/lib/{name}": libc.with_name(name) for name in names})
    with tarfile.open(path, "w") as tar:
        Rootfs(tar, programs)
    return path
