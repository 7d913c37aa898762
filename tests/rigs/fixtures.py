"""Fixtures for the suites of more than one folder, which import them."""

import pytest
from command import Moorage


@pytest.fixture
def moorage(tmp_path):
    command = Moorage(tmp_path / "home")
    yield command
    command.close()
