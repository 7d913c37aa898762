"""Plays scenarios on runners. ../README.md describes both."""

import os
from pathlib import Path

from generator import parse

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MOORAGE_BUILD", ROOT / "build" / "dev")).resolve()
API = parse.read(ROOT / "bindings" / "api")
RUNNERS = ("python", "python-async", "node", "go", "c")
