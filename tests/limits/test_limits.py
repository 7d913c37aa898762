"""Each limit of docs/limits.md is passed by a host whose memory and processor time are capped."""

import re
import subprocess
import sys

import excesses
import pytest
from command import ROOT, Moorage, python_package

TESTED_ELSEWHERE = {
    "Open requests in a session": "unit/acp.c",
    "A git object that a snapshot cuts secrets out of": "system/test_snapshot_pieces.py",
    "Secrets to mask": "system/test_snapshot.py",
    "The names of the folders in a download": "system/test_cp.py",
    "The head of a request to the proxy": "system/test_network.py",
    "Forwarded ports of the host's loopback": "system/test_network.py",
    "A file whose lines are merged": "system/test_apply.py",
    "All the retries of one call": "providers/test_outages.py",
    "Commands to a sandbox of Tangle's": "providers/test_tangle.py",
    "Refusals in a turn": "system/test_refusals.py",
    "A result's text; its tool calls; its open requests": "limits/test_floods.py",
    "One `history`; one trace": "limits/test_floods.py",
    "Output that is unread when a cancel's ten seconds end": "system/test_unwatched.py",
    "Processes and threads on `bubblewrap`": "system/test_bounds.py",
    "`/dev/shm` on `bubblewrap`": "system/test_bounds.py",
    "Folders inside each other, in a copy or a fork on `bubblewrap`": "system/test_layers.py",
    "An index, a manifest or a configuration": "system/test_image_files.py",
    "Indexes within indexes": "system/test_image_files.py",
    "Redirects of one request": "system/test_image_pulls.py",
    "Layers": "system/test_image_files.py",
    "A layer, packed or unpacked; a saved file, once decompressed": "system/test_image_files.py",
    "A name in a layer": "system/test_image_files.py",
    "Files in a saved file": "system/test_image_files.py",
    "Free disk that a pull leaves": "system/test_image_files.py",
}
UNTESTED = {
    "A layer's entries",
    "A secret that is streamed in pieces",
    "The list of a snapshot's cuts",
    "The list of a snapshot's files",
    "An agent's settings",
    "Events in a session",
    "Tries of one HTTP request",
    "Host tool calls waiting in a session",
    "The reply of one of Moorage's own scripts",
    "Connections through the gateway at once",
    "Refusals kept",
    "The files of one `apply` or `refresh`, or the commits of a branch",
    "Requests under way",
    "The output of one call to a hosted service",
    "A WebSocket message",
    "An event from Tangle, or a run's text",
    "Pages in a listing of sandboxes",
    "One commit to PostgreSQL",
}


@pytest.fixture(scope="module")
def package():
    return python_package()


def test_every_row_is_accounted_for():
    table = (ROOT / "docs" / "limits.md").read_text()
    _, *rows = re.findall(r"^\| ([^*].*?) \|", table, re.MULTILINE)
    assert sorted(rows) == sorted([*excesses.EXCESSES, *TESTED_ELSEWHERE, *UNTESTED])


@pytest.mark.slow
@pytest.mark.parametrize("row", excesses.EXCESSES)
def test_it_is_refused(row, package, tmp_path):
    moorage = Moorage(tmp_path / "home")
    moorage.env["PATH"] = f"{tmp_path}:{moorage.env['PATH']}"
    env = {**moorage.env, "PYTHONPATH": f"{package['PYTHONPATH']}:{ROOT}/tests/rigs"}
    argv = [sys.executable, excesses.__file__, row]
    try:
        said = subprocess.check_output(argv, env=env, cwd=tmp_path, text=True, timeout=300)
    finally:
        moorage.close()
    assert re.search(excesses.EXCESSES[row][0], said), said[:2000]
