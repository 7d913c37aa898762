"""Runs Moorage, its peers and the machine's floor side by side, and prints a Markdown table."""

import argparse
import os
import platform
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from contest import hold, table
from engines.private_host import Unavailable
from layer_rows import LAYER_ROWS
from programs import ROOT, Programs
from rows import ROWS, Setting

ALL_ROWS = ROWS | LAYER_ROWS
PAGE = ROOT / "docs/performance.md"
TABLE = r"(?s)(?<=<!-- ci/bench --write{} -->\n).*?(?=<!-- end -->\n)"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/bench", description=__doc__)
    add = parser.add_argument
    names = f"{', '.join(ALL_ROWS)}, and layers for the last {len(LAYER_ROWS)}"
    users = ["user", "root"] if os.geteuid() == 0 else ["user"]
    add("rows", nargs="*", metavar="ROW", help=f"{names}; the default is the others")
    add("--scale", type=float, default=1, metavar="N", help="multiply every size by N")
    add("--rounds", type=int, metavar="N", help="run each contender N times")
    add("--as", choices=users, dest="user", help="measure layers only as this user")
    add("--build", type=Path, default=ROOT / "build/bench", metavar="DIR", help="build in DIR")
    add("--write", action="store_true", help=f"put the figures in {PAGE.relative_to(ROOT)}")
    given = parser.parse_args()
    given.users = [given.user] if given.user else users
    given.rows = [row for name in given.rows for row in {"layers": LAYER_ROWS}.get(name, [name])]
    if unknown := set(given.rows) - set(ALL_ROWS):
        parser.error(f"there is no row called {unknown.pop()}; there are {names}")
    if not 0 < given.scale <= 1000 or (given.rounds is not None and given.rounds < 1):
        parser.error("--scale must be above 0 and at most 1000, and --rounds at least 1")
    if given.write and (given.rows not in ([], [*LAYER_ROWS]) or given.user or given.scale != 1):
        parser.error("--write is for a whole table, at its own scale: name no row, or layers")
    return given


def describe_machine(load: float) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    node = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True).stdout
    doubt = ", so the wall times mean little" if load > (os.cpu_count() or 1) else ""
    return (
        f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}).\n"
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Node {node.strip()[1:]}, "
        f"Python {platform.python_version()}.\nThe load average at the start was {load:.1f}{doubt}."
    )


def main() -> None:
    given = parse_arguments()
    machine = describe_machine(os.getloadavg()[0])
    programs = Programs(given.build.resolve())
    results = []
    for name in given.rows or ROWS:
        print(f"ci/bench: {name}", file=sys.stderr)
        row, rounds = ALL_ROWS[name]
        with ExitStack() as cleanups:
            folder = Path(cleanups.enter_context(TemporaryDirectory(prefix="moorage-bench-")))
            lines = row(Setting(programs, given.scale, folder, cleanups, given.users))
            hold(lines, given.rounds or rounds, folder, programs.agent)
        results += lines
    print(table(results, with_targets=True), machine, sep="\n\n")
    if given.write:
        text = f"\n{table(results, with_targets=False)}\n\n{machine}\n\n"
        place = TABLE.format(" layers" if given.rows else "")
        PAGE.write_text(re.sub(place, lambda _: text, PAGE.read_text()))


if __name__ == "__main__":
    try:
        main()
    except (RuntimeError, Unavailable, subprocess.SubprocessError) as error:
        sys.exit(f"ci/bench: {error}")
