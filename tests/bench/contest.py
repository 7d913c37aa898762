"""Running contenders side by side, and judging what they report.

A contender is run as `PROGRAM WORK SIZE [ARGUMENT...]`, with the scripted agent's path in $AGENT.
It prints lines of a name and a number: `count`, for what it delivered, `cpu` and `wall`, in seconds
for each of those, and any others that its row wants. Moorage works in $SANDBOX, if that is set.
"""

import os
import shutil
import socket
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

PATIENCE_SECONDS = 1800
COLUMNS = ["Work", "Moorage", "Against", "Its cost", "Ratio"]


@dataclass(eq=False)
class Contender:
    name: str
    program: list[str | Path]
    work: str
    size: int
    args: tuple[str, ...] = ()
    may_lose: bool = False  # a peer, whose costs are then for what it did deliver
    env: dict[str, str] = field(default_factory=dict)
    samples: list[dict[str, float]] = field(default_factory=list)

    def run(self, folder: Path, agent: Path) -> None:
        """Once, in a new folder, with nothing of the caller's environment but its PATH."""
        folder.mkdir()
        output = subprocess.run(
            [*self.program, self.work, str(self.size), *self.args],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), "AGENT": str(agent), **self.env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
            timeout=PATIENCE_SECONDS,
        ).stdout
        sample = {name: float(value) for name, value in map(str.split, output.splitlines())}
        if sample["count"] != self.size and not self.may_lose:
            raise RuntimeError(f"{self.name} delivered {sample['count']:.0f} of {self.size}")
        source = folder.parent / "source"
        if source.exists():
            subprocess.run(["diff", "-rq", source, folder / "copy"], check=True)
        shutil.rmtree(folder)
        self.samples.append(sample)

    def median(self, name: str) -> float:
        return statistics.median(sample[name] for sample in self.samples)

    def costs(self, judged_by: str) -> str:
        parts = {"cpu": "CPU", "wall": "wall"}
        shown = {name: f"{seconds(self.median(name))} {word}" for name, word in parts.items()}
        shown[judged_by] = f"**{shown[judged_by]}**"
        count = self.median("count")
        lost = f"; delivered {count:,.0f}" if count != self.size else ""
        return ", ".join(shown.values()) + lost


def digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def seconds(value: float) -> str:
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{digits(value * scale)} {unit}"


def size(value: float) -> str:
    return f"{digits(value / 1e6)} MB" if value >= 1e6 else f"{digits(value / 1e3)} KB"


def share(value: float) -> str:
    return f"{digits(value * 100)}%"


def verdict(value: float, at_most: float | None, show: Callable[[float], str]) -> list[str]:
    if at_most is None:
        return ["", ""]
    return [f"≤ {show(at_most)}", "met" if value <= at_most else "**missed**"]


@dataclass
class Ratio:
    """Moorage's cost as a multiple of another's."""

    title: str
    ours: Contender
    theirs: Contender
    judged_by: str
    at_most: float | None

    @property
    def contenders(self) -> list[Contender]:
        return [self.ours, self.theirs]

    def cells(self) -> list[str]:
        ratio = self.ours.median(self.judged_by) / self.theirs.median(self.judged_by)
        ours, theirs = (each.costs(self.judged_by) for each in self.contenders)
        judged = verdict(ratio, self.at_most, digits)
        return [self.title, ours, self.theirs.name, theirs, digits(ratio), *judged]


@dataclass
class Figure:
    """Something else that Moorage's contender reports."""

    title: str
    ours: Contender
    name: str
    show: Callable[[float], str]
    at_most: float | None = None

    @property
    def contenders(self) -> list[Contender]:
        return [self.ours]

    def cells(self) -> list[str]:
        value = self.ours.median(self.name)
        judged = verdict(value, self.at_most, self.show)
        return [self.title, f"**{self.show(value)}**", "", "", "", *judged]


@dataclass
class Step:
    """Two times that one contender reports: Moorage's, and that of a plain tool."""

    title: str
    ours: Contender
    name: str
    floor: str
    floor_title: str
    at_most: float | None

    @property
    def contenders(self) -> list[Contender]:
        return [self.ours]

    def cells(self) -> list[str]:
        ours, floor = self.ours.median(self.name), self.ours.median(self.floor)
        shown = [f"**{seconds(ours)} wall**", self.floor_title, f"**{seconds(floor)} wall**"]
        judged = verdict(ours / floor, self.at_most, digits)
        return [self.title, *shown, digits(ours / floor), *judged]


Lines = list[Ratio | Figure | Step]


def table(lines: Lines, *, with_targets: bool) -> str:
    columns = [*COLUMNS, "Target", ""] if with_targets else COLUMNS
    rows = [columns, *(each.cells()[: len(columns)] for each in lines)]
    head, *body = ("| " + " | ".join(row) + " |" for row in rows)
    return "\n".join([head, "|" + "---|" * len(columns), *body])


def stop_sandboxes(home: Path) -> None:
    """Those of a contender that was interrupted would outlive it."""
    for path in home.glob(".local/state/moorage/sandboxes/*/stop.sock"):
        with socket.socket(socket.AF_UNIX) as keeper:
            if keeper.connect_ex(str(path)) == 0:
                keeper.recv(1)


def hold(lines: Lines, rounds: int, folder: Path, agent: Path) -> None:
    """They take turns, so that a change in the machine's load falls on all alike."""
    contenders = dict.fromkeys(contender for each in lines for contender in each.contenders)
    try:
        for _ in range(rounds):
            for contender in contenders:
                contender.run(folder / "run", agent)
    finally:
        stop_sandboxes(folder / "run")
