"""A made-up project with the shape of a real one: a git repository, and its dependencies."""

import io
import os
import random
import shutil
import subprocess
import tarfile
from pathlib import Path

FILES, DEPENDENCIES, COMMITS = 11_500, 17_000, 200
EDITED = "README.md"  # the file in which the benchmark changes a line
SYLLABLES = [a + b for a in "bcdfghklmnprstvw" for b in ("a", "e", "i", "o", "u", "er", "in")]


class Author:
    """Its text packs to about a quarter, as source code does."""

    def __init__(self) -> None:
        self.random = draw = random.Random(17)
        self.words = ["".join(draw.choices(SYLLABLES, k=draw.randint(1, 4))) for _ in range(4000)]
        weights = [1 / rank for rank in range(1, len(self.words) + 1)]
        words = iter(draw.choices(self.words, weights, k=100_000))
        forms = ["    {} = {}({})\n", "        if {}.{} > {}:\n", "    # {} {} {}\n", "\n"]
        self.lines = [
            draw.choice(forms).format(next(words), next(words), next(words)).encode()
            for _ in range(30_000)
        ]

    def text(self, size: int) -> bytes:
        """A file says the same things again and again."""
        count = size // 22 + 1
        own = self.random.choices(self.lines, k=count // 3 + 1)
        return b"".join(self.random.choices(own, k=count))

    def files(self, count: int, median: int) -> dict[str, int]:
        """Paths and sizes. Most files are small, a few are large, and a folder has about eight."""
        draw, folders = self.random, [""]
        for number in range(count // 8):
            parent = draw.choice(folders)
            parent = parent if parent.count("/") < 9 else ""
            folders.append(f"{parent}{draw.choice(self.words)}{number}/")
        kinds = draw.choices(["py", "md", "json", "sh", "png"], [70, 12, 12, 2, 4], k=count)
        sizes = (min(int(median * draw.lognormvariate(0, 1.55)), 4 << 20) for _ in kinds)
        return {
            f"{draw.choice(folders)}{draw.choice(self.words)}_{number}.{kind}": next(sizes)
            for number, kind in enumerate(kinds)
        }

    def content(self, path: str, size: int) -> bytes:
        return self.random.randbytes(size) if path.endswith(".png") else self.text(size)


def write_repository(folder: Path, author: Author, count: int) -> None:
    """Each commit after the first rewrites a few files."""
    files = author.files(count, median=3100)
    env = {"PATH": os.environ["PATH"]}
    subprocess.run(["git", "init", "-qb", "main", folder], env=env, check=True)
    git = subprocess.Popen(["git", "fast-import", "--quiet"], cwd=folder, env=env, stdin=-1)
    assert git.stdin
    stream = git.stdin

    def put(path: str, content: bytes) -> None:
        mode = "755" if path.endswith(".sh") else "644"
        stream.write(f"M {mode} inline {path}\ndata {len(content)}\n".encode() + content)

    paths = list(files)
    for number in range(COMMITS):
        who = f"A <a@example.com> {1_600_000_000 + number * 86400} +0000"
        stream.write(f"commit refs/heads/main\ncommitter {who}\ndata 5\nWork\n".encode())
        for path in author.random.sample(paths, count // 2000) if number else paths:
            put(path, author.content(path, files[path]))
    put(".gitignore", b"node_modules/\n")
    put(EDITED, author.text(4000))
    git.communicate()
    subprocess.run(["git", "reset", "-q", "--hard", "main"], cwd=folder, env=env, check=True)


def write_dependencies(archive: Path, author: Author, count: int) -> None:
    with tarfile.open(archive, "w") as tar:
        for path, size in sorted(author.files(count, median=900).items()):
            content = author.content(path, size)
            entry = tarfile.TarInfo(f"node_modules/{path}")
            entry.size, entry.mtime = len(content), 1_600_000_000
            tar.addfile(entry, io.BytesIO(content))


def made(build: Path, files: int, dependencies: int) -> Path:
    """A folder with `project` and `dependencies.tar`, which is kept for the next run."""
    folder = build / "bench-projects" / f"{files}-{dependencies}"
    if not folder.exists():
        draft, author = folder.with_suffix(".draft"), Author()
        shutil.rmtree(draft, ignore_errors=True)
        write_repository(draft / "project", author, files)
        write_dependencies(draft / "dependencies.tar", author, dependencies)
        draft.rename(folder)
    return folder
