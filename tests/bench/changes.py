"""Takes edits across between a repository and a copy of it, by Moorage's command or by git alone.

Usage: changes.py COMMAND diff|apply|refresh|git FILES
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from measure import childrens_cpu, report

EDITED, PASSES = 20, 5
BY_GIT = "git -C ../clone add -A && git -C ../clone diff --cached --binary | git apply"


def shell(text: str, cwd: Path) -> str:
    return subprocess.check_output(["sh", "-ec", text], cwd=cwd, text=True)


def make_repository(project: Path, count: int) -> list[str]:
    names = [f"{number // 20}/{number}" for number in range(count)]
    for name in names:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(f"{name}\n" * 500)
    commit = "git -c user.name=A -c user.email=a@example.com -c gc.auto=0 commit -qm First"
    shell(f"git init -q; git add -A; {commit}; git gc -q; git clone -q . ../clone", project)
    return names[:: max(1, count // EDITED)]


def main(command: str, work: str, count: int) -> None:
    project = Path("project").resolve()
    names = " ".join(make_repository(project, count))
    box = shell(f"{command} sandbox create --copy . 2>/dev/null", project).strip()
    inside = f"{command} exec {box} --"
    source, target = {"git": ("env -C ../clone", ""), "refresh": ("", inside)}.get(
        work, (inside, "")
    )
    walls, cpu = [], 0.0
    for number in range(PASSES):
        shell("git -C ../clone -c user.name=A -c user.email=a@b commit -qam . || :", project)
        shell(f"{source} sed -i '$a edit{number}' {names}", project)
        began, used = time.perf_counter(), childrens_cpu()
        output = shell(BY_GIT if work == "git" else f"{command} {work} {box}", project)
        walls.append(time.perf_counter() - began)
        cpu += childrens_cpu() - used
        arrived = output if work == "diff" else shell(f"{target} cat {names}", project)
        assert arrived.count(f"edit{number}") == len(names.split())
    shell(f"{command} sandbox rm {box}", project)
    report(count, cpu / PASSES, statistics.median(walls))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
