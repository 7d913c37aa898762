#!/usr/bin/env python3
"""Writes every generated file from bindings/api. With --check, only says which are stale."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

import generator
from generator import parse

ROOT = Path(__file__).resolve().parent.parent


def generated_files() -> dict[str, str]:
    """Any module of the generator that has a `generate` function is a back end."""
    api = parse.read(ROOT / "bindings" / "api")
    files: dict[str, str] = {}
    for found in pkgutil.iter_modules(generator.__path__):
        module = importlib.import_module(f"generator.{found.name}")
        if hasattr(module, "generate"):
            files.update(module.generate(api))
    return files


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing; fail if stale")
    check = parser.parse_args().check
    stale = 0
    for name, text in generated_files().items():
        path = ROOT / name
        if path.exists() and path.read_text("utf-8") == text:
            continue
        if check:
            print(f"{name} is stale: run bindings/generate.py", file=sys.stderr)
            stale += 1
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    return 1 if stale else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except parse.DescriptionError as error:
        sys.exit(str(error))
