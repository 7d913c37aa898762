"""The check that an installed package speaks HTTPS, and verifies certificates."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from .server import make_certificate
from .tangle import KEY, Tangle


def check_https(folder: Path, run: Callable[..., str]) -> None:
    """`run` is given variables. It has the package make Tangle's call `sandboxes`, and returns what
    that printed: the reply as JSON, or the error's code and message."""
    certificate = make_certificate(folder)
    (folder / "other").mkdir()
    with Tangle(folder, certificate=certificate) as service:
        env = {"TANGLE_API_KEY": KEY, "TANGLE_SANDBOX_BASE_URL": service.url, "no_proxy": "*"}
        for roots in ("", str(make_certificate(folder / "other"))):
            said = run(**env, MOORAGE_CA_FILE=roots)
            assert said.startswith("denied") and "certificate" in said, said
        assert not service.requests
        assert run(**env, MOORAGE_CA_FILE=str(certificate)).replace(" ", "") == '{"sandboxes":[]}\n'
