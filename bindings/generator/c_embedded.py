"""Programs that run in a sandbox, as C strings, since cgo runs no build step to embed them."""

from __future__ import annotations

import json
import re
from pathlib import Path

from .model import NOTICE, Api

CORE = Path(__file__).resolve().parents[2] / "core"
KERNELS = CORE / "journal" / "kernels"
SCRIPTED = ["journal", "sandbox/changes"]  # the folders of the core that have an sh/


def literal(line: str) -> str:
    # Escaping "?" keeps JavaScript's "??" from starting a trigraph.
    return json.dumps(line).replace("?", "\\?")


def c_string(name: str, source: Path) -> str:
    lines = source.read_text("ascii").splitlines(keepends=True)
    literals = "".join("\n    " + literal(line) for line in lines)
    return f"\nconst char {name}[] ={literals};\n"


def script_macro(source: Path) -> str:
    """It leaves out the comments, and has a macro in place of each file that it sources."""
    parts = []
    for line in source.read_text("ascii").splitlines(keepends=True):
        if sourced := re.fullmatch(r"\. \./(\w+)\.sh\n", line):
            parts.append(f"SH_{sourced[1].upper()}")
        elif line.strip() and not line.lstrip().startswith("#"):
            parts.append(literal(line.lstrip(" ")))
    return " \\\n    ".join([f"\n#define SH_{source.stem.upper()}", *parts]) + "\n"


def generate(api: Api) -> dict[str, str]:
    kernels = f'/* {NOTICE} */\n#include "journal/kernels/sources.h"\n'
    kernels += c_string("mr_python_kernel", KERNELS / "kernel.py")
    kernels += c_string("mr_javascript_kernel", KERNELS / "kernel.js")
    files = {"core/journal/kernels_gen.c": kernels}
    for folder in SCRIPTED:
        macros = "".join(map(script_macro, sorted((CORE / folder / "sh").glob("*.sh"))))
        files[f"core/{folder}/scripts_gen.h"] = f"/* {NOTICE} */\n#pragma once\n{macros}"
    return files
