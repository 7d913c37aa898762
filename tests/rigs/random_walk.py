"""Random copies, changes, forks, snapshots and reverts by the command, held against a model.

A seed decides the trees and the steps. Where a kill lands, and who wins a race, is left to chance.
"""

import contextlib
import itertools
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import tree_model as model
from command import json_lines, wait_until
from tree_model import HOME, WORKSPACE, Editor, Entry, word

MOST_SANDBOXES, MOST_SNAPSHOTS, KILLED = 5, 5, 0.4
COMMIT = "git add -A; git -c user.name=A -c user.email=a@b commit -qm Work --allow-empty\n"
SET_UP = f"echo made >{model.IGNORED}; chmod 644 {model.IGNORED}; touch -d @1 {model.IGNORED}"
MADE_BY_SET_UP = {(*WORKSPACE, model.IGNORED): Entry("file", 0o644, b"made\n", 1)}


@dataclass
class Files:
    """What a sandbox or a snapshot should have."""

    id: str
    tree: dict
    base: dict  # what `diff` compares with
    shut: tuple | None = None  # in a snapshot: a path that its owner could not read

    def carried_to(self, id):
        return Files(id, model.carried(self.tree), self.base)


def from_json_name(name):
    """JSON has a private character for each byte that is not UTF-8."""
    return name.replace("\uefe9", "\udce9")


class Walk:
    def __init__(self, moorage, seed, flags=()):
        self.moorage, self.flags, self.draw = moorage, flags, random.Random(seed)
        self.sandboxes, self.snapshots = {}, {}  # by the number of the step that made each
        self.has_shut_path = False
        self.numbers, self.seconds = itertools.count(), {}
        self.folder = moorage.home.parent / "project"
        self.folder_tree = {model.RULES: Entry("file", 0o644, b"*.o\n", 1)}
        self.has_git = self.draw.random() < 0.8
        if self.draw.random() < 0.4:
            moorage.env["MOORAGE_CACHE_MB"] = self.draw.choice("01")
        start = "mkdir project; cd project; echo '*.o' >.gitignore; touch -d @1 .gitignore"
        self.on_host(f"umask 022; {start}" + "; git init -q" * self.has_git, self.folder.parent)
        self.edit_folder(self.draw, 25)

    # Running things

    def on_host(self, script, folder):
        owner = self.folder.parent.stat()
        user = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder.parent)}
        subprocess.run(["sh"], input=os.fsencode(script), cwd=folder, env=env, check=True, **user)

    def inside(self, sandbox, script):
        return self.moorage.run("exec", sandbox.id, "--", "sh", input=os.fsencode(script)).stdout

    def kill_one(self, draw, line):
        """Perhaps starts the line and kills it, within the time that its like last took."""
        chance, share = draw.random(), draw.random()
        is_killed = chance < KILLED and not self.has_shut_path
        if is_killed:
            host = self.moorage.start(*line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                host.wait(share * self.seconds.get(line[:2], 0.1))
            host.kill()
            print("   killed" if host.wait() == -9 else "   too late to kill", *line)
        return is_killed

    def finish(self, line):
        began = time.monotonic()
        output = self.moorage.run(*line).stdout.decode()
        self.seconds[line[:2]] = time.monotonic() - began
        return output.strip()

    def run(self, draw, *line):
        self.kill_one(draw, line)
        return self.finish(line)

    # Comparing with the model

    def tree_of(self, sandbox):
        return model.unpack(self.inside(sandbox, model.PACK))

    def check_tree(self, sandbox):
        found = model.differences(sandbox.tree, self.tree_of(sandbox))
        assert not found, "\n".join([f"{sandbox.id} has", *found])

    def check_diff(self, draw, sandbox):
        files = json_lines(self.run(draw, "diff", "--json", sandbox.id))
        found = {from_json_name(file["path"]): file["kind"] for file in files}
        wrong = model.differences(model.changes(sandbox.base, sandbox.tree), found)
        assert not wrong, "\n".join([f"the diff of {sandbox.id} has", *wrong])

    @contextlib.contextmanager
    def one_path_shut(self, draw, sandbox):
        """Perhaps takes every permission from a file or a folder meanwhile, and gives its path."""
        editor = Editor(draw, sandbox.tree, [])
        path = draw.choice([editor.any("folder"), editor.any("file"), *[None] * 4])
        if not path or sandbox.tree[path].inode or self.is_racing:
            yield None
            return
        print("   with no permissions on", path)
        self.inside(sandbox, f"chmod 0 {word(path)}")
        # A host makes it readable while it reads it, and if it is killed just then, that stays.
        self.has_shut_path = True
        yield path
        self.has_shut_path = False
        self.inside(sandbox, f"chmod {sandbox.tree[path].mode:o} {word(path)}")

    def reopen(self, sandbox, path, is_exact=True):
        """A snapshot brings it back shut. A fork makes it readable, with whatever else."""
        if path:
            mode, path = sandbox.tree[path].mode, word(path)
            check = f'"$(stat -c %a {path})" = 0' if is_exact else f"-r {path}"
            self.inside(sandbox, f"test {check} && chmod {mode:o} {path}")

    # The steps. Each returns the sandbox whose diff it may have changed.

    def edit_folder(self, draw, count):
        script = Editor(draw, self.folder_tree, [WORKSPACE]).script(count)
        self.on_host(script + COMMIT * (self.has_git and draw.random() < 0.5), self.folder)

    def create(self, draw, number, *options):
        return self.run(draw, "sandbox", "create", "--key", number, *self.flags, *options)

    def copy(self, draw, number):
        tree, is_set_up = model.copied(self.folder_tree), draw.random() < 0.3
        id = self.create(draw, number, "--copy", self.folder, *["--setup", SET_UP] * is_set_up)
        self.sandboxes[number] = Files(id, tree | (MADE_BY_SET_UP if is_set_up else {}), tree)
        return self.sandboxes[number]

    def edit_and_copy(self, draw, number):
        self.edit_folder(draw, draw.choice([1, 1, 3, 8]))
        return self.copy(draw, number)

    def edit(self, draw, number, sandbox):
        script = Editor(draw, sandbox.tree, [WORKSPACE] * 3 + [HOME]).script(
            draw.choice([1, 8, 24])
        )
        if self.has_git and draw.random() < 0.3:
            script += COMMIT + "git fsck --no-dangling\n"
        print(ascii(script.removeprefix(model.PROLOGUE)).replace("n" * 255, "n..."))
        self.inside(sandbox, script)
        return sandbox

    def edit_before(self, draw, sandbox):
        if not self.is_racing and draw.random() < 0.8:
            self.edit(draw, None, sandbox)

    def fork(self, draw, number, source):
        self.edit_before(draw, source)
        with self.one_path_shut(draw, source) as shut:
            id = self.run(draw, "sandbox", "fork", source.id, "--key", number)
        self.sandboxes[number] = source.carried_to(id)
        self.reopen(self.sandboxes[number], shut, is_exact=False)
        return self.sandboxes[number]

    def snapshot(self, draw, number, sandbox):
        """If a host that was killed has left one in the list, it must be whole."""
        self.edit_before(draw, sandbox)
        with self.one_path_shut(draw, sandbox) as shut:
            id = self.run(draw, "sandbox", "snapshot", sandbox.id, "--tag", number)
        listed = [each["id"] for each in self.moorage.json("snapshots", "--tag", number)]
        assert id in listed
        for place, each in enumerate(listed):
            self.snapshots[number, place] = sandbox.carried_to(each)
            self.snapshots[number, place].shut = shut

    def restore(self, draw, number, snapshot):
        id = self.create(draw, number, "--from-snapshot", snapshot.id)
        self.sandboxes[number] = snapshot.carried_to(id)
        self.reopen(self.sandboxes[number], snapshot.shut)
        return self.sandboxes[number]

    def revert(self, draw, number, sandbox, snapshot):
        self.edit_before(draw, sandbox)
        line = ("sandbox", "revert", sandbox.id, snapshot.id)
        if self.kill_one(draw, line) and not snapshot.shut:
            found = self.tree_of(sandbox)
            missing = model.differences(snapshot.tree, found)
            assert found == sandbox.tree or not missing, "\n".join(["half a revert:", *missing])
        self.finish(line)
        sandbox.tree, sandbox.base = dict(snapshot.tree), snapshot.base
        self.reopen(sandbox, snapshot.shut)
        return sandbox

    def remove(self, draw, number, sandbox):
        line = ("sandbox", "rm", sandbox.id)
        was_killed = self.kill_one(draw, line)
        if not was_killed or sandbox.id in str(self.moorage.json("sandbox", "ls")):
            self.finish(line)

    def delete(self, draw, number, snapshot):
        self.run(draw, "snapshots", "rm", snapshot.id)

    def reap(self, draw, number):
        self.run(draw, "reap")

    # Choosing them

    def any(self, things, *, take=False):
        number = self.draw.choice(sorted(things))
        return things.pop(number) if take else things[number]

    def choose_step(self):
        if not self.sandboxes:
            return partial(self.copy)
        if len(self.sandboxes) > self.draw.randint(1, MOST_SANDBOXES):
            others = {n: each for n, each in self.sandboxes.items() if each is not self.current}
            return partial(
                self.remove, sandbox=self.sandboxes.pop(self.draw.choice(sorted(others)))
            )
        if len(self.snapshots) > self.draw.randrange(1, MOST_SNAPSHOTS * 2):
            return partial(self.delete, snapshot=self.any(self.snapshots, take=True))
        # Most steps stay with one sandbox, so that its snapshots and forks build on each other.
        if self.current not in self.sandboxes.values() or self.draw.random() < 0.2:
            self.current = self.any(self.sandboxes)
        sandbox = self.current
        steps = [partial(self.edit, sandbox=sandbox)] + [partial(self.edit_and_copy)] * 2
        steps += [partial(self.fork, source=sandbox)] * 5 + [
            partial(self.snapshot, sandbox=sandbox)
        ] * 4
        if self.snapshots:
            snapshot = self.any(self.snapshots)
            steps += [partial(self.revert, sandbox=sandbox, snapshot=snapshot)] * 3
            steps += [partial(self.restore, snapshot=snapshot)] * 2
        return self.draw.choice(steps)

    def choose_race(self):
        """Steps that leave each other's results as they would be alone."""
        steps = [partial(self.reap)]
        if len(self.sandboxes) > 1:
            steps.append(partial(self.remove, sandbox=self.any(self.sandboxes, take=True)))
        if len(self.snapshots) > 1:
            steps.append(partial(self.delete, snapshot=self.any(self.snapshots, take=True)))
        source = self.any(self.sandboxes)
        makers = [partial(self.copy), partial(self.fork, source=source)]
        makers += [partial(self.snapshot, sandbox=source)]
        if self.snapshots:
            makers.append(partial(self.restore, snapshot=self.any(self.snapshots)))
        return steps + self.draw.choices(makers, k=3)

    def take_step(self):
        self.is_racing = bool(self.sandboxes) and self.draw.random() < 0.1
        calls = []
        for step in self.choose_race() if self.is_racing else [self.choose_step()]:
            number, ids = next(self.numbers), [each.id for each in step.keywords.values()]
            print(number, step.func.__name__, *ids, "(racing)" * self.is_racing)
            calls.append(partial(step, random.Random(self.draw.random()), number))
        with ThreadPoolExecutor(len(calls)) as pool:
            changed = [each for each in pool.map(lambda call: call(), calls) if each]
        for sandbox in self.sandboxes.values():
            self.check_tree(sandbox)
        for sandbox in changed:
            self.check_diff(self.draw, sandbox)

    def walk(self, steps):
        self.current = None
        for _ in range(steps):
            self.take_step()
        self.check_what_remains()
        self.check_nothing_is_left()

    def check_what_remains(self):
        """The snapshots owe nothing to the sandboxes, nor each to those that go before it."""
        self.is_racing = False
        for sandbox in self.sandboxes.values():
            self.check_diff(self.draw, sandbox)
            self.remove(self.draw, None, sandbox)
        while self.snapshots:
            snapshot = self.any(self.snapshots, take=True)
            print("at the end, restore", snapshot.id)
            sandbox = self.restore(self.draw, next(self.numbers), snapshot)
            self.check_tree(sandbox)
            self.remove(self.draw, None, sandbox)
            self.delete(self.draw, None, snapshot)

    def check_nothing_is_left(self):
        """The reaper spares what is young, and the cache keeps what it has room for."""
        home, long_ago = self.moorage.home, time.time() - 2 * 24 * 3600
        for path in home.glob("snapshots/**/*"):
            os.utime(path, (long_ago, long_ago))
        self.moorage.run("reap", env={"MOORAGE_CACHE_MB": "0"})
        assert self.moorage.json("sandbox", "ls") == self.moorage.json("snapshots") == []
        wait_until(lambda: not any(home.glob("trash/*")))
        left = [*home.glob("sandboxes/*"), *home.glob("layers/*/*"), *home.glob("tmp/*")]
        assert left + [path for path in home.glob("snapshots/**/*") if path.is_file()] == []
