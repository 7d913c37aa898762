"""A plain model of a sandbox's files, and random changes that are made to it and in shell alike.

A tree is a dict from paths to entries. A path is a tuple of names, of which the first is that of a
shell variable: PWD for the workspace, or HOME.
"""

import io
import shlex
import tarfile
from dataclasses import dataclass, field, replace

WORKSPACE, HOME = ("PWD",), ("HOME",)
IGNORED, RULES = "junk.o", (*WORKSPACE, ".gitignore")
ODD_NAMES = ["-rf", "new\nline", "caf\udce9", "é ", "a\\b *'\"$x", "n" * 255, ".wh.a", "[ab]", ".a"]
NAMES = [*"abcd" * 4, "a.b", "a-b", *ODD_NAMES]  # the same few, so that paths are used again
MODES = {"file": [0o644, 0o644, 0o755, 0o600, 0o444], "folder": [0o755, 0o700, 0o555, 0o500]}
DEPTH = 5

# `mv` would hide a refusal of rename(2) by copying.
PROLOGUE = """set -e; umask 022
move() {
    if [ -x /usr/bin/perl ]; then perl -e 'rename $ARGV[0], $ARGV[1] or die "$!"' -- "$@"
    else mv "$@"; fi
}
"""
PACK = 'printf "%s\\0" "$PWD" "$HOME"; tar -cf - "$PWD" "$HOME"'


@dataclass(frozen=True)
class Entry:
    kind: str
    mode: int = 0
    content: bytes = b""  # or a link's target
    mtime: int = 0  # of a file
    inode: int = field(default=0, compare=False)  # shared by hard links, or else 0

    def __repr__(self):
        return f"<{self.kind} {self.mode:o} {self.content[:20]!r}/{len(self.content)} {self.mtime}>"


UNSURE = -1  # the inode of a hard link that has been copied, and so may stand alone


def word(path):
    return f'"${path[0]}"' + "".join(f"/{shlex.quote(name)}" for name in path[1:])


def below(tree, path):
    return [each for each in tree if each[: len(path)] == path]


def unpack(output):
    """The tree that PACK has printed, without the repository."""
    workspace, home, archive = output.split(b"\0", 2)
    tops = {workspace.decode()[1:]: WORKSPACE, home.decode()[1:]: HOME}
    tree, by_name = {}, {}
    with tarfile.open(fileobj=io.BytesIO(archive), encoding="utf-8") as tar:
        for member in tar:
            if member.isfile():
                entry = Entry("file", member.mode, tar.extractfile(member).read(), member.mtime)
            elif member.issym():
                entry = Entry("link", 0, member.linkname.encode(errors="surrogateescape"))
            elif member.islnk():
                entry = by_name[member.linkname]
            else:
                entry = Entry("folder" if member.isdir() else "other", member.mode)
            by_name[member.name] = entry
            for top, start in tops.items():
                if member.name.startswith(f"{top}/"):
                    tree[start + tuple(member.name[len(top) + 1 :].split("/"))] = entry
    return {path: entry for path, entry in tree.items() if path[:2] != (*WORKSPACE, ".git")}


def differences(wanted, found):
    paths = sorted(path for path in {*wanted, *found} if wanted.get(path) != found.get(path))
    return [f"{path!r:.200}: {found.get(path)} in place of {wanted.get(path)}" for path in paths]


def carried(tree):
    """What a fork or a snapshot of it has."""
    return {path: replace(e, inode=e.inode and UNSURE) for path, e in tree.items()}


def seen_by_git(tree):
    return {
        path: (entry.kind, entry.mode & 0o100, entry.content)
        for path, entry in tree.items()
        if path[:1] == WORKSPACE and entry.kind != "folder" and path[-1] != IGNORED
    }


def copied(tree):
    """What `--copy` brings of it: no ignored file, and folders that may be written to."""
    return {
        path: replace(entry, mode=entry.mode | 0o200) if entry.kind == "folder" else entry
        for path, entry in carried(tree).items()
        if path[-1] != IGNORED
    }


def changes(base, tree):
    old, new = seen_by_git(base), seen_by_git(tree)
    return {
        "/".join(path[1:]): "added" if path not in old else "modified" if path in new else "deleted"
        for path in {*old, *new}
        if old.get(path) != new.get(path)
    }


class Editor:
    """Changes a tree at random, and writes the script that does the same."""

    def __init__(self, draw, tree, tops):
        self.draw, self.tree, self.tops, self.lines = draw, tree, tops, []

    def script(self, count):
        steps = [self.write] * 4 + [self.edit] * 5 + [self.add_folder] * 2 + [self.rename] * 2
        steps += [self.symlink, self.hard_link, self.chmod, self.chmod, self.delete]
        steps += [self.swap] * 2
        for _ in range(count):
            self.locked = {}
            self.draw.choice(steps)()
            for path, mode in self.locked.items():
                self.set_mode(path, mode)
        return PROLOGUE + "\n".join(self.lines) + "\n"

    def any(self, *kinds):
        paths = [path for path, entry in self.tree.items() if entry.kind in kinds]
        paths = sorted(path for path in paths if path != RULES and path[-1] != IGNORED)
        return self.draw.choice(paths) if paths else None

    def new_path(self, names=NAMES, beside=None):
        """In a folder that may be written to, and free of whatever had the name."""
        folders = [path for path, entry in self.tree.items() if entry.kind == "folder"]
        paths = [
            (*folder, name)
            for folder in self.tops + sorted(path for path in folders if len(path) < DEPTH)
            for name in names
        ]
        if beside:  # on the same file system, and neither in it nor around it
            paths = [p for p in paths if p[0] == beside[0] and p[: len(beside)] != beside[: len(p)]]
        path = self.draw.choice(paths)
        self.clear(path)
        return path

    def set_mode(self, path, mode):
        if path in self.tree:
            self.lines.append(f"chmod {mode:o} {word(path)}")
            self.update(path, mode=mode)

    def update(self, path, **values):
        inode = self.tree[path].inode
        for each, entry in self.tree.items():
            if each == path or (inode > 0 and entry.inode == inode):
                self.tree[each] = replace(entry, **values)

    def unlock(self, path):
        """Until the end of this step."""
        if path in self.tree and not (mode := self.tree[path].mode) & 0o200:
            self.locked[path] = mode
            self.set_mode(path, mode | 0o200)

    def clear(self, path):
        self.unlock(path[:-1])
        if doomed := below(self.tree, path):
            for each in doomed:
                entry = self.tree.pop(each)
                self.locked.pop(each, None)
                if entry.kind == "folder" and not entry.mode & 0o200:
                    self.lines.append(f"chmod u+w {word(each)}")
            self.lines.append(f"rm -rf {word(path)}")

    def fill(self, path, size, mtime):
        line = f"{self.draw.getrandbits(32):08x}"
        self.lines.append(f"yes {line} | head -c {size} >{word(path)}")
        self.lines.append(f"touch -d @{mtime} {word(path)}")
        self.update(path, content=(f"{line}\n".encode() * (size // 9 + 1))[:size], mtime=mtime)

    def write(self, path=None):
        path = path or self.new_path([*NAMES, IGNORED, IGNORED])
        self.tree[path] = Entry("file", 0o644)
        size = self.draw.choice([0, 9, 9, 9, 18, 18, 512, 5000, 300_000])
        self.fill(path, size, 1_600_000_000 + self.draw.randrange(3))

    def own_file(self):
        """One whose other names, if it has any, are sure to change with it."""
        path = self.any("file")
        return path if path and self.tree[path].inode != UNSURE else None

    def edit(self):
        """In place, and most often with nothing but the content to show for it."""
        if path := self.own_file():
            self.unlock(path)
            old, more = self.tree[path], self.draw.choice([0, 0, 9])
            self.fill(path, len(old.content) + more, old.mtime + more)

    def add_folder(self, path=None):
        path = path or self.new_path()
        self.tree[path] = Entry("folder", 0o755)
        self.lines.append(f"mkdir {word(path)}")
        for name in sorted(set(self.draw.choices(NAMES, k=self.draw.randrange(4)))):
            self.write((*path, name))

    def symlink(self, path=None):
        path = path or self.new_path()
        target = self.draw.choice([*NAMES, "..", "../a", "/no/where", "x" * 300])
        self.tree[path] = Entry("link", 0, target.encode(errors="surrogateescape"))
        self.lines.append(f"ln -s -- {shlex.quote(target)} {word(path)}")

    def hard_link(self):
        if source := self.own_file():
            path = self.new_path(beside=source)
            self.update(source, inode=self.tree[source].inode or self.draw.getrandbits(60) + 1)
            self.tree[path] = self.tree[source]
            self.lines.append(f"ln {word(source)} {word(path)}")

    def chmod(self):
        if path := self.draw.choice([self.own_file(), self.any("folder")]):
            self.set_mode(path, self.draw.choice(MODES[self.tree[path].kind]))

    def rename(self):
        if not (source := self.any(*self.draw.choice([["folder"], ["folder", "file", "link"]]))):
            return
        path = self.new_path(beside=source)
        self.unlock(source[:-1])
        if self.tree[source].kind == "folder":
            self.unlock(source)
        if source in self.locked:
            self.locked[path] = self.locked.pop(source)
        self.lines.append(f"move {word(source)} {word(path)}")
        for each in below(self.tree, source):
            self.tree[path + each[len(source) :]] = self.tree.pop(each)

    def delete(self):
        if path := self.any("file", "folder", "link"):
            self.clear(path)

    def swap(self):
        """Something else takes its name: often a file for a folder, or a folder for either."""
        if path := self.any(self.draw.choice(["file", "folder", "folder", "link"])):
            self.clear(path)
            self.draw.choice([self.write, self.add_folder, self.add_folder, self.symlink])(path)
