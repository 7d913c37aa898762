"""A folder with everything awkward in it, and a way to compare folders."""

import os
import stat

NAMES = [b"plain", b"-rf", b"new\nline", b"caf\xe9", b"\xee\xbf\xa9", b"a\\b *'\"$x", b"n" * 255]


def make_awkward_tree(root):
    deep = root / ("d" * 200) / ("e" * 200)
    deep.mkdir(parents=True)
    for name in NAMES:
        (deep / os.fsdecode(name)).write_bytes(name + bytes(range(256)))
    (root / "empty").mkdir(0o700)
    (root / "run").write_text("#!/bin/sh\n")
    (root / "run").chmod(0o755)
    os.utime(root / "run", (1e9, 1e9))
    (root / "locked").mkdir()
    (root / "locked" / "nothing").touch(0o400)
    (root / "locked").chmod(0o555)
    (root / "link").symlink_to("run")
    (root / "broken").symlink_to(os.fsdecode(b"/no/where/\xff" + b"x" * 200))
    return root


def describe_tree(root):
    def describe(path):
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(path)
        return status.st_mode, int(status.st_mtime), path.is_file() and path.read_bytes()

    return {path.relative_to(root): describe(path) for path in root.rglob("*")}
