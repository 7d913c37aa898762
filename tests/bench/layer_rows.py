"""The rows for copies, forks, snapshots and images, as root and as an ordinary user."""

from collections.abc import Callable, Iterator
from pathlib import Path

import project
from contest import Contender, Figure, Lines, Step, size
from engines.docker import dockerd
from engines.images import busybox_image
from engines.oci import Image
from engines.private_host import PrivateHost
from engines.registry import RealRegistry
from rows import Setting

WHO = {"user": "as a user", "root": "as root"}
CP = ("cp", "`cp -a`")


def project_of(at: Setting) -> Path:
    sizes = at.scaled(project.FILES), at.scaled(project.DEPENDENCIES)
    return project.made(at.programs.build, *sizes)


def contenders(at: Setting, work: str) -> Iterator[tuple[Contender, str]]:
    program, files = at.programs.script("layers"), at.scaled(project.FILES)
    for user in at.users:
        yield Contender(work, program, work, files, (user, str(project_of(at)))), WHO[user]


def copy(at: Setting) -> Lines:
    lines: Lines = []
    status = ("git", "the same on the host")
    for ours, who in contenders(at, "copy"):
        first = f"The first sandbox from {ours.size:,} files, to its first result, {who}"
        lines += [
            Step(first, ours, "first", *CP, 1.5),
            Step("Its first `git status`", ours, "first_status", *status, 2.5),
            Step("The same sandbox with no overlays", ours, "fallback", *CP, 1.5),
            Step("Its first `git status`", ours, "fallback_status", *status, 2.5),
            Step(f"Another, after one file has changed, {who}", ours, "another", *CP, 0.2),
            Figure("Its new use of the disk", ours, "another_disk", size, 1e6),
            Step("Its first `git status`", ours, "another_status", *status, 2.5),
        ]
    return lines


def fork(at: Setting) -> Lines:
    lines: Lines = []
    for ours, who in contenders(at, "fork"):
        lines += [
            Step(f"The first fork of a prepared sandbox, {who}", ours, "first_fork", *CP, None),
            Step(f"Each further fork, {who}", ours, "fork", *CP, 0.1),
            Figure("Its new use of the disk", ours, "fork_disk", size),
            Step(
                f"`destroy` of the prepared sandbox, {who}", ours, "destroy", "rm", "`rm -rf`", 0.2
            ),
        ]
    return lines


def snapshot(at: Setting) -> Lines:
    lines: Lines = []
    for ours, who in contenders(at, "snapshot"):
        first = f"The first snapshot of a prepared sandbox, {who}"
        lines += [
            Step(first, ours, "first_snapshot", *CP, None),
            Figure("Its new use of the disk", ours, "first_snapshot_disk", size),
            Step(f"Another, after one changed line, {who}", ours, "snapshot", "find", "`find`", 3),
            Figure("Its new use of the disk", ours, "snapshot_disk", size, 100e3),
            Step(f"Reverting that line, {who}", ours, "revert", *CP, 0.2),
        ]
    return lines


def image(at: Setting) -> Lines:
    host = at.cleanups.enter_context(PrivateHost())
    engine = dockerd(host)
    engine.start()
    system = busybox_image(at.folder / "busybox.tar", at.programs.agent).read_bytes()
    name = RealRegistry(host).push(
        Image(system, (project_of(at) / "dependencies.tar").read_bytes())
    )
    lines: Lines = []
    for ours, who in contenders(at, "image"):
        ours.program = [*host.network_prefix, *ours.program]
        ours.env = {"IMAGE": name, "DOCKER_HOST": engine.address, "BENCH_C": str(at.programs.c[0])}
        first = f"The first sandbox from an image of {at.scaled(project.DEPENDENCIES):,} files"
        another = f"Another from the pulled image, to its first result, {who}"
        lines += [
            Step(f"{first}, {who}", ours, "pull", "docker_pull", "`docker pull`", None),
            Step(another, ours, "start", "docker_run", "`docker run`", 0.1),
            Figure("Its new use of the disk", ours, "start_disk", size),
            Step("The same in C", ours, "start_in_c", "docker_run", "`docker run`", 0.1),
        ]
    return lines


# Each with its number of rounds.
LAYER_ROWS: dict[str, tuple[Callable[[Setting], Lines], int]] = {
    "copy": (copy, 2),
    "fork": (fork, 1),
    "snapshot": (snapshot, 1),
    "image": (image, 1),
}
