"""A workspace that an image brings, which every provider with images must follow alike."""

import tarfile
from pathlib import Path

from command import Moorage
from engines.images import Rootfs, find


def image_with_testbed(path: Path) -> Path:
    with tarfile.open(path, "w") as tar:
        root = Rootfs(tar, {"usr/bin/git": find("git")})
        root.add("testbed", tarfile.DIRTYPE)
        for name in ("changed", "gone", "kept"):
            root.add(f"testbed/{name}", tarfile.REGTYPE, mode=0o644, content=b"old\n")
    return path


def check_testbed(moorage: Moorage, flags: list[str], folder: Path) -> None:
    flags = [*flags, "--workspace", "/testbed"]
    source = moorage.sandbox(*flags)
    assert moorage.run("diff", source).stdout == b""
    moorage.sh(source, "echo new >changed; rm gone; echo elsewhere >/etc/other")
    patch = moorage.run("diff", source).stdout
    assert patch.count(b"diff --git") == 2

    fork = moorage.run("sandbox", "fork", source).stdout.decode().strip()
    snapshot = moorage.run("sandbox", "snapshot", source).stdout.decode().strip()
    for sandbox in (fork, moorage.sandbox(*flags, "--from-snapshot", snapshot)):
        assert moorage.sh(sandbox, "pwd; ls").split() == ["/testbed", "changed", "kept"]
        assert moorage.run("diff", sandbox).stdout == patch

    folder.mkdir()
    for name in ("changed", "gone"):
        (folder / name).write_text("old\n")
    moorage.run("apply", fork, "--to", folder)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"changed": "new\n"}
