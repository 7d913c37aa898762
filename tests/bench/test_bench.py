"""That the benchmark works and counts right. No time is checked."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from contest import Contender

ROOT = Path(__file__).resolve().parents[2]
BUILD = os.environ.get("MOORAGE_BUILD", ROOT / "build" / "dev")


def rows(table):
    """Each row's work, without its numbers, and what it is held against."""
    cells = [re.sub(r"\d[\d,]*", "N", line).split("|") for line in table.splitlines()]
    return [(row[1], row[3]) for row in cells if len(row) > 3]


@pytest.mark.slow
def test_it_measures_every_row_of_the_manual():
    line = [ROOT / "ci/bench", "--scale=0.002", "--rounds=1", f"--build={BUILD}"]
    table = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "| Each of 200 events, to a C callback |" in table
    page = (ROOT / "docs/performance.md").read_text()
    assert rows(table) == rows(page.split("<!--")[1])


def lossy(**options):
    script = "echo count $(($2 - 1)); echo cpu 0.002; echo wall 3"
    return Contender("lossy", ["sh", "-c", script, "sh"], "events", 1000, **options)


def test_moorage_gets_no_figure_if_it_loses_an_event(tmp_path):
    with pytest.raises(RuntimeError, match="delivered 999 of 1000"):
        lossy().run(tmp_path / "run", Path())


def test_what_a_peer_loses_is_shown(tmp_path):
    peer = lossy(may_lose=True)
    peer.run(tmp_path / "run", Path())
    assert peer.costs("cpu") == "**2 ms CPU**, 3 s wall; delivered 999"


def test_a_copy_that_differs_is_refused(tmp_path):
    (tmp_path / "source").write_text("whole")
    script = "printf who >copy; echo count 1"
    with pytest.raises(subprocess.CalledProcessError, match="diff"):
        Contender("short", ["sh", "-c", script], "upload", 1).run(tmp_path / "run", Path())
