"""Random edits on both sides of a copy, with merges between them and hosts killed during each.

Every edit writes a word of its own. Three things must hold throughout: a word is somewhere until
someone knowingly removes it; a merge changes a file that only its source has touched to exactly
the source's, and no file that its source has not touched, unless an edit follows a file that has
moved; and a refusal changes nothing.
"""

import contextlib
import os
import random
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

PATHS = ["a", "b", "c", "d", "d/e", "d/f", "g/h/i", "g/j k", "x.bin", "own.log"]
WORD = re.compile(rb"<\w+>")


def tree(root):
    """Each file's executable bit and bytes, or its link's target."""
    found = {}
    for folder, names, files in os.walk(root):
        names[:] = [name for name in names if name not in (".git", ".moorage-incoming")]
        for path in (Path(folder, name) for name in files if name != ".moorage-0"):
            link = path.is_symlink()
            kind = "link" if link else bool(path.stat().st_mode & 0o100)
            content = os.fsencode(os.readlink(path)) if link else path.read_bytes()
            found[str(path.relative_to(root))] = kind, content
    return found


def words(files):
    return {word for _, content in files.values() for word in WORD.findall(content)}


def shared(files):
    return {p: f for p, f in files.items() if not p.endswith(".log") and not p.startswith("env/")}


def differing(old, new):
    return {path for path in old | new if old.get(path) != new.get(path)}


class Pair:
    def __init__(self, moorage, folder, seed):
        self.moorage, self.folder, self.random = moorage, folder, random.Random(seed)
        self.count, self.branches, self.snapshot = 0, 0, None
        self.touched = {"user": set(), "agent": set()}  # since that side's edits last crossed
        self.agents_own = set()  # the paths that it has edited since the last revert
        self.durations = {}
        self.shell("git init -q; echo '*.log' >.gitignore; mkdir d; seq 30 | tee a b c d/e d/f")
        self.shell("git add -A; git commit -qm first; echo dirty >>c")
        setup = "mkdir env; echo '<setup>' >env/made"
        self.turn(":", "--copy", folder, "--setup", setup, *moorage.scripted(provider="local"))
        self.workspace = Path(moorage.json("sandbox", "ls")[0]["workspace"])
        self.alive = {b"<setup>"}

    def shell(self, text):
        env = {**self.moorage.env, "EMAIL": "a@example.com"}
        env |= {"GIT_AUTHOR_NAME": "A", "GIT_COMMITTER_NAME": "A"}
        return subprocess.check_output(["sh", "-ec", text], cwd=self.folder, env=env)

    def turn(self, text, *options):
        self.moorage.run("run", "--session", "s", *options, f"sh {text}")

    def trees(self):
        return {"user": tree(self.folder), "agent": tree(self.workspace)}

    def one_edit(self, side, files):
        self.count += 1
        word, path = f"<{side}{self.count}>", self.random.choice(PATHS)
        old = self.random.choice([*sorted(set(shared(files)) - {".gitignore"}), "a"])
        new, old = shlex.quote(path), shlex.quote(old)
        make_room = f"rm -rf {new}\nmkdir -p $(dirname {new}) 2>/dev/null &&"
        is_plain = f"test -f {old} -a ! -L {old} &&"
        return self.random.choice(
            [
                *[f"{is_plain} sed -i '{self.random.randint(1, 30)}a {word}' {old}"] * 4,
                f"{is_plain} chmod {self.random.choice('+-')}x {old}",
                f"{make_room} echo '{word}' >{new}",
                f"{make_room} printf '\\0{word}' >{new}",
                f"{make_room} ln -s '{word}' {new}",
                f"test ! -e {new} -a {new} != own.log && mv {old} {new} 2>/dev/null",
                f"rm -f {old}",
                "git add -A && git commit -qm more",
            ]
        )

    def edit(self, side):
        before = self.trees()[side]
        text = "\n".join(f"({self.one_edit(side, before)}\n) || :" for _ in range(2))
        print(side, text)
        (self.shell if side == "user" else self.turn)(text)
        after = self.trees()[side]
        self.touched[side] |= differing(before, after)
        if side == "agent":
            self.agents_own |= differing(before, after)
        self.alive = self.alive - (words(before) - words(after)) | words(after) - words(before)

    def run(self, *args):
        """The exit status, which is negative if the host was killed."""
        began, usual = time.monotonic(), self.durations.get(args[0], 0.2)
        doom = self.random.uniform(0.2, 1.1) if self.random.random() < 0.4 else None
        host = self.moorage.start(*args)
        with contextlib.suppress(subprocess.TimeoutExpired):
            host.wait(usual * doom if doom else 120)
        host.kill()
        shown, said = host.communicate()
        print(*args, host.returncode, shown, said)
        if host.returncode == 0:
            self.durations[args[0]] = time.monotonic() - began
        assert host.returncode <= 0 or re.search(rb"conflict|in the way", said), said
        # The sandbox's script ends with its host, and any next call finishes a revert.
        self.moorage.run("exec", "s", "--", "true")
        return host.returncode

    def has_followed(self, path, before, merged):
        """Whether one side made this file, and it now has edits of the other's to one now gone."""
        both = self.touched["user"] & self.touched["agent"]
        return path in merged and any(
            path in self.touched[mover]
            and old not in before[mover]
            and words({old: before[other][old]}) & self.alive <= words({path: merged[path]})
            for mover, other in (("user", "agent"), ("agent", "user"))
            for old in both & set(before[other])
        )

    def merge(self, command, source, target):
        before, force = self.trees(), self.random.random() < 0.4
        status = self.run(command, "s", *["--force"] * force)
        after = self.trees()
        changed = differing(before[target], after[target])
        assert after[source] == before[source]
        assert not (status > 0 and changed)
        followed = {path for path in changed if self.has_followed(path, before, after[target])}
        untouched = changed - self.touched[source] - followed  # but for one kept beside another
        assert {path.rpartition("~")[0] for path in untouched} <= self.touched[source]
        if status == 0:
            for path in self.touched[source] - self.touched[target] - followed - {"own.log"}:
                assert after[target].get(path) == after[source].get(path), path
            assert words(shared(after[source])) & self.alive <= words(after[target])
            # A file that both had touched is still the target's to send, as is any that is new.
            self.touched[target] |= differing(shared(after[source]), shared(after[target]))
            self.touched[source] = set()
        elif status < 0:
            self.touched[target] |= {
                p for p in changed if after[target].get(p) != after[source].get(p)
            }
        return status

    def branch(self):
        self.branches += 1
        before, name = self.trees(), f"work{self.branches}"
        if self.run("apply", "s", "--branch", name) < 0:
            self.moorage.run("apply", "s", "--branch", name)
        assert self.trees() == before
        copy = self.folder.parent / name
        self.shell(f"git fsck --no-dangling; mkdir {copy}; git archive {name} | tar -xC {copy}")
        # Only the user's own untracked files are left out.
        missing = differing(shared(tree(copy)), shared(before["agent"]))
        tracked = self.shell("git ls-files").decode().splitlines()
        assert not missing & {*tree(copy), *tracked, *self.agents_own}
        shutil.rmtree(copy)

    def revert(self):
        before = self.trees()
        if not self.snapshot or self.random.random() < 0.5:
            id = self.moorage.run("sandbox", "snapshot", "s").stdout.decode().strip()
            print("snapshot", id)
            self.snapshot = id, before["agent"]
            return
        id, saved = self.snapshot
        status = self.run("sandbox", "revert", "s", id)
        now = tree(self.workspace)
        assert now == saved or (status < 0 and now == before["agent"])
        self.agents_own = set()
        # The bases go back too, so whatever differs may cross again.
        self.alive &= words(before["user"]) | words(now)
        for touched in self.touched.values():
            touched |= {*PATHS, *shared(now), *before["user"]}

    def set_up(self):
        """The session moves to a new sandbox, which is set up on top of the old one's work."""
        self.count += 1
        before, [old] = self.trees(), self.moorage.json("sandbox", "ls")
        snapshot = self.moorage.run("sandbox", "snapshot", "s").stdout.decode().strip()
        options = ["--provider", "local", "--key", self.count, "--from-snapshot", snapshot]
        options += ["--setup", f"echo '<setup>' >env/{self.count}"]
        self.run("sandbox", "create", *options)
        new = self.moorage.sandbox(*options)
        self.moorage.run("sandbox", "rm", old["id"])
        self.turn(":", "--sandbox", new, *self.moorage.scripted(provider="local")[2:])
        self.workspace = Path(self.moorage.json("sandbox", "ls")[0]["workspace"])
        after = self.trees()
        assert after["user"] == before["user"]
        assert differing(before["agent"], after["agent"]) == {f"env/{self.count}"}

    def check(self):
        now = self.trees()
        assert self.alive <= words(now["user"]) | words(now["agent"])
        assert b"<setup>" in words(now["agent"]) - words(now["user"])
        for side, other in (("user", "agent"), ("agent", "user")):
            assert other.encode() not in now[side].get("own.log", (0, b""))[1]

    def step(self):
        self.random.choice(
            [
                *[lambda: self.edit("user"), lambda: self.edit("agent")] * 3,
                *[lambda: self.merge("apply", "agent", "user")] * 2,
                *[lambda: self.merge("refresh", "user", "agent")] * 2,
                self.branch,
                self.revert,
                self.set_up,
            ]
        )()
        self.check()


SEEDS = [
    pytest.param(seed, marks=[pytest.mark.slow] * (seed > 0))
    for seed in range(int(os.environ.get("MOORAGE_SEEDS", "5")))
]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_edit_is_lost(moorage, tmp_path, seed):
    (tmp_path / "project").mkdir()
    pair = Pair(moorage, tmp_path / "project", seed)
    for _ in range(50):
        pair.step()


@pytest.mark.parametrize(
    ("users", "agents", "last"),
    [
        ("printf '\\0<user>' >a", "printf '\\0<agent>' >a", "~folder-"),
        ("sed -i '3a <user>' a; mv a new", "sed -i '9a <agent>' a", "files/new"),
        ("sed -i '3a <user>' a", "sed -i '9a <agent>' a && mv a new", "files/new"),
    ],
)
def test_an_edit_on_its_way_to_another_file_outlives_a_refresh_cut_short(
    moorage, tmp_path, users, agents, last
):
    (tmp_path / "project").mkdir()
    broken = tmp_path / "bin" / "mv"
    broken.parent.mkdir()
    broken.write_text(f'#!/bin/sh\nexec {shutil.which("mv")} "$@"\n')
    broken.chmod(0o755)
    moorage.env["PATH"] = f"{broken.parent}:{moorage.env['PATH']}"
    pair = Pair(moorage, tmp_path / "project", 0)
    pair.shell(users)
    pair.turn(agents)

    working = broken.read_text()
    broken.write_text(working.replace("exec", f'case "$*" in *{last}*) exit 1 ;; esac\nexec'))
    host = moorage.start("refresh", "s", "--force")
    host.communicate()
    assert host.returncode > 0
    broken.write_text(working)

    moorage.run("apply", "s", "--force")
    assert {b"<user>", b"<agent>"} <= words(tree(pair.folder))
