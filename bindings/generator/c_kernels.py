"""The code kernels' sources as C strings, since cgo runs no build step that could embed them."""

from __future__ import annotations

import json
from pathlib import Path

from .model import NOTICE, Api

KERNELS = Path(__file__).resolve().parents[2] / "core" / "journal" / "kernels"


def c_string(name: str, source: Path) -> str:
    # Escaping "?" keeps JavaScript's "??" from starting a trigraph.
    lines = source.read_text("ascii").splitlines(keepends=True)
    literals = "".join("\n    " + json.dumps(line).replace("?", "\\?") for line in lines)
    return f"\nconst char {name}[] ={literals};\n"


def generate(api: Api) -> dict[str, str]:
    text = f'/* {NOTICE} */\n#include "journal/kernels/sources.h"\n'
    text += c_string("mr_python_kernel", KERNELS / "kernel.py")
    text += c_string("mr_javascript_kernel", KERNELS / "kernel.js")
    return {"core/journal/kernels_gen.c": text}
