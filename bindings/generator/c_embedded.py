"""Programs that run in a sandbox, as C strings, since cgo runs no build step to embed them."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from .model import NOTICE, Api

GUEST = Path(__file__).resolve().parents[2] / "core" / "guest"
SOURCED = re.compile(r"\. (\.\.?/[\w/]+\.sh)")
AWK_PROGRAM = re.compile(r"(\w+)=\$\(cat (\.\.?/[\w/]+\.awk)\)")


def code_lines(source: Path) -> Iterator[str]:
    """Comments and indentation stay behind, since a script travels with every call."""
    for line in source.read_text("ascii").splitlines():
        if line.strip() and not line.lstrip().startswith("#"):
            yield line.lstrip(" ")


def script_text(source: Path, seen: set[Path] | None = None) -> str:
    """The script as it is sent, with what it sources or reads from beside it put in, once."""
    seen = set() if seen is None else seen
    text = ""
    for line in code_lines(source):
        if sourced := SOURCED.fullmatch(line):
            library = (source.parent / sourced[1]).resolve()
            if library not in seen:
                seen.add(library)
                text += script_text(library, seen)
        elif awk := AWK_PROGRAM.fullmatch(line):
            program = "\n".join(code_lines(source.parent / awk[2]))
            text += f"{awk[1]}={shlex.quote(program)}\n"
        else:
            text += line + "\n"
    return text


def scripts() -> dict[str, str]:
    """By the name that C has for each. A file that another one sources is no script of its own."""
    sourced: set[Path] = set()
    texts = {}
    for source in sorted((GUEST / "sh").glob("*/*.sh")):
        libraries: set[Path] = set()
        texts[source] = script_text(source, libraries)
        sourced |= libraries
    return {
        f"mr_sh_{source.parent.name}_{source.stem}": text
        for source, text in texts.items()
        if source not in sourced and source.parent.name != "lib"
    }


def c_string(name: str, text: str) -> str:
    # Escaping "?" keeps JavaScript's "??" from starting a trigraph.
    literals = [json.dumps(line).replace("?", "\\?") for line in text.splitlines(keepends=True)]
    return "\n    ".join([f"\nconst char {name}[] =", *literals]) + ";\n"


def generate(api: Api) -> dict[str, str]:
    texts = scripts() | {
        "mr_python_kernel": (GUEST / "kernels" / "kernel.py").read_text("ascii"),
        "mr_javascript_kernel": (GUEST / "kernels" / "kernel.js").read_text("ascii"),
    }
    header = f"/* {NOTICE} */\n#pragma once\n\n"
    header += "".join(f"extern const char {name}[];\n" for name in texts)
    source = f'/* {NOTICE} */\n#include "guest/scripts_gen.h"\n'
    source += "".join(c_string(name, text) for name, text in texts.items())
    return {"core/guest/scripts_gen.h": header, "core/guest/scripts_gen.c": source}
