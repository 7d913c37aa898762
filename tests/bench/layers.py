"""Copies, forks and snapshots by the command, each beside the plain tool that it is held against.

Usage: layers.py COMMAND copy|fork|snapshot|image FILES root|user PROJECT

It prints the seconds of each step under the step's name, and its new bytes under NAME_disk. The
work `image` pulls $IMAGE, and so does the engine at $DOCKER_HOST. $BENCH_C then starts it too.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import expect
from project import EDITED

NOBODY, PASSES = 65534, 5
SUM = "find . -name .git -prune -o -type f -printf '%m %p\\n' -exec cksum {} + | sort | cksum"
STATUS = ("git", "status", "--porcelain")
UNPACK = "tar --no-same-owner -xf"
# A file that is younger than this has to be read, since its times may hide a change.
SETTLING_SECONDS = 2.1

command, work, count, who, made = sys.argv[1:6]
here = Path.cwd()
env = {"PATH": os.environ["PATH"], "HOME": str(here), "MOORAGE_HOME": str(here / "home")}
user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
user = user if who == "user" and os.geteuid() == 0 else {}
samples: dict[str, list[float]] = defaultdict(list)
sandboxes: dict[str, str] = {}  # each with its home


def run(*argv: str, cwd: str = ".") -> str:
    done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True, **user)
    if done.returncode:
        raise RuntimeError(f"{' '.join(argv)}: {done.stderr}")
    return done.stdout


def moorage(*words: str) -> str:
    return run("./moorage", *words)


def new_sandbox(*words: str) -> str:
    """It counts as made once it has given a result."""
    sandbox = moorage("sandbox", *words).strip()
    sandboxes[sandbox] = env["MOORAGE_HOME"]
    expect(moorage("exec", sandbox, "--", "echo", "ready"), "ready\n")
    return sandbox


def remove(sandbox: str) -> None:
    env["MOORAGE_HOME"] = sandboxes.pop(sandbox)
    moorage("sandbox", "rm", sandbox)


def wait_for_deletions() -> None:
    deadline = time.monotonic() + 300
    while any(here.glob("*/trash/*")):
        expect(time.monotonic() < deadline, True)
        time.sleep(0.02)


def disk_use() -> int:
    home = env["MOORAGE_HOME"]
    return int(subprocess.run(["du", "-sB1", home], capture_output=True).stdout.split()[0])


@contextmanager
def step(name: str, *, with_disk: bool = False, fills_memory: bool = False) -> Iterator[None]:
    """No step pays for the writes or the deletions of the one before."""
    wait_for_deletions()
    os.sync()
    before = disk_use() if with_disk else 0
    if fills_memory:  # a virtual machine pays for the first use of a page
        b"x" * (int(count) * 40_000)
    began = time.perf_counter()
    yield
    samples[name].append(time.perf_counter() - began)
    if with_disk:
        wait_for_deletions()
        samples[f"{name}_disk"].append(max(0, disk_use() - before))


def expect_same(sandbox: str, folder: str = "project") -> None:
    expect(moorage("exec", sandbox, "--", "sh", "-c", SUM), run("sh", "-c", SUM, cwd=folder))


def give_to_user() -> None:
    if user:
        here.parent.chmod(0o755)
        subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", here], check=True)


def bring_project() -> None:
    """As the user's own, with a fresh index."""
    subprocess.run(["cp", "-a", f"{made}/project", "project"], check=True)
    shutil.copy(f"{made}/dependencies.tar", here)
    give_to_user()
    expect(run(*STATUS, cwd="project"), "")


def prepared_sandbox() -> str:
    """The folder is given the same dependencies, to be compared with."""
    bring_project()
    mount, setup = f"{here}/dependencies.tar:/opt/dependencies", f"{UNPACK} /opt/dependencies"
    sandbox = new_sandbox("create", "--copy", "project", "--mount", mount, "--setup", setup)
    run(*UNPACK.split(), "../dependencies.tar", cwd="project")
    time.sleep(SETTLING_SECONDS)
    with step("cp", fills_memory=True):
        run("cp", "-a", "project", "twin")
    return sandbox


def time_status(name: str, sandbox: str) -> None:
    with step(name):
        inside = moorage("exec", sandbox, "--", *STATUS)
    with step("git"):
        outside = run(*STATUS, cwd="project")
    expect(inside, outside)


def copy() -> None:
    bring_project()
    time.sleep(SETTLING_SECONDS)
    with step("cp", fills_memory=True):
        run("cp", "-a", "project", "twin")
    for name, layers in (("fallback", {"MOORAGE_LAYERS": "copy"}), ("first", {})):
        env.pop("MOORAGE_LAYERS", None)
        env.update(layers, MOORAGE_HOME=str(here / name))
        with step(name, fills_memory=True):
            sandbox = new_sandbox("create", "--copy", "project")
        time_status(f"{name}_status", sandbox)
        expect_same(sandbox)
    for number in range(PASSES):
        run("sed", "-i", f"1s/.*/edit {number}/", EDITED, cwd="project")
        with step("another", with_disk=True):
            sandbox = new_sandbox("create", "--copy", "project")
        time_status("another_status", sandbox)
        expect(moorage("exec", sandbox, "--", "head", "-1", EDITED), f"edit {number}\n")
    expect_same(sandbox)


def fork() -> None:
    source = prepared_sandbox()
    for number in range(PASSES + 1):
        with step("fork" if number else "first_fork", with_disk=True):
            sandbox = new_sandbox("fork", source)
    expect_same(sandbox)
    for sandbox in set(sandboxes) - {source}:
        remove(sandbox)
    with step("destroy"):
        remove(source)
    with step("rm"):
        run("rm", "-rf", "twin")


def snapshot() -> None:
    sandbox = prepared_sandbox()
    inside = ("exec", sandbox, "--")
    with step("first_snapshot", with_disk=True):
        first = moorage("sandbox", "snapshot", sandbox).strip()
    line = moorage(*inside, "head", "-1", EDITED)
    for number in range(PASSES):
        moorage(*inside, "sed", "-i", f"1s/.*/edit {number}/", EDITED)
        with step("snapshot", with_disk=True):
            edited = moorage("sandbox", "snapshot", sandbox).strip()
        with step("find"):
            run("find", "project", "-fprintf", "/dev/null", "%i %s %C@ %p\\n")
        with step("revert"):
            moorage("sandbox", "revert", sandbox, first)
        expect(moorage(*inside, "head", "-1", EDITED), line)
    expect_same(sandbox)
    moorage("sandbox", "revert", sandbox, edited)
    expect(moorage(*inside, "head", "-1", EDITED), f"edit {PASSES - 1}\n")


def image() -> None:
    def docker(*words: str) -> str:
        return subprocess.check_output(["docker", *words], text=True)

    name = os.environ["IMAGE"]
    shutil.copy(os.environ["BENCH_C"], "bench-c")
    give_to_user()
    with step("docker_pull", fills_memory=True):
        docker("pull", name)
    with step("pull", fills_memory=True):
        new_sandbox("create", "--image", name)
    containers = [f"run-{number}" for number in range(PASSES)]
    for container in containers:
        with step("docker_run"):
            expect(docker("run", "--name", container, name, "echo", "ready"), "ready\n")
        with step("start", with_disk=True):
            sandbox = new_sandbox("create", "--image", name)
    in_c = run("env", f"IMAGE={name}", "./bench-c", "start", str(PASSES))
    samples["start_in_c"].append(float(dict(map(str.split, in_c.splitlines()))["wall"]))
    check = ("sh", "-c", "find /node_modules -type f -exec md5sum {} + | sort | md5sum")
    expect(moorage("exec", sandbox, "--", *check), docker("run", "--rm", name, *check))
    docker("rm", *containers)
    docker("rmi", name)


# ext4 is slow to make files where many were just deleted. This spreads our folders out.
subprocess.run(["chattr", "+T", here], stderr=subprocess.DEVNULL)
shutil.copy(command, here)
try:
    {"copy": copy, "fork": fork, "snapshot": snapshot, "image": image}[work]()
finally:
    for sandbox in list(sandboxes):
        remove(sandbox)
    wait_for_deletions()
print("count", count)
for name, values in samples.items():
    print(name, statistics.median(values))
