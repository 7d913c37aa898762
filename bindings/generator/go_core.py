"""One C file in go/ for each folder of the core, since cgo compiles only what is in a package."""

from __future__ import annotations

from pathlib import Path

from .go_names import PREAMBLE
from .model import Api

CORE = Path(__file__).resolve().parents[2] / "core"
# go/keeper_linux.c stands in for this folder.
KEEPER_PROGRAM = CORE / "keeper" / "program"


def generate(api: Api) -> dict[str, str]:
    files: dict[str, str] = {}
    for source in sorted(CORE.glob("*/**/*.c")):
        if KEEPER_PROGRAM not in source.parents:
            path = source.relative_to(CORE)
            name = f"go/core_{'_'.join(path.parts[:-1])}_gen.c"
            files[name] = files.get(name, PREAMBLE) + f'#include "../core/{path}"\n'
    return files
