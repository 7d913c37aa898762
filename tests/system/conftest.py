"""Fixtures for the tests that drive the built `moorage` command."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from command import AGENT, BUILD, ROOT, Moorage, json_lines, wait_until
from fixtures import moorage

__all__ = ["AGENT", "BUILD", "ROOT", "Moorage", "json_lines", "moorage", "wait_until"]

NOBODY = 65534


class AsNobody(Moorage):
    """A copy of the command, alone in a folder, run by a user who owns nothing else."""

    def __init__(self, folder):
        super().__init__(folder / "home")
        os.chown(folder, NOBODY, NOBODY)
        self.program = shutil.copy(BUILD / "moorage", folder)

    def start(self, *args, **options):
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        return super().start(*args, executable=self.program, **{"cwd": "/", **user, **options})


@pytest.fixture(params=["root", "user"])
def any_user(request):
    is_root = os.geteuid() == 0
    if request.param == "root" and not is_root:
        pytest.skip("the tests are not run by root")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = (
            AsNobody(folder) if request.param == "user" and is_root else Moorage(folder / "home")
        )
        yield command
        command.close()


@pytest.fixture(params=["bubblewrap", "local"])
def provider(request):
    return request.param
