"""The provider checks on each kind of transport, for the quick suite. They need no daemon."""

import pytest
from standin.runtime import Runtime
from suite import Fixtures, Suite, Target

# Its last argument is the command for the other machine, which here is this one.
LOCAL_SSH = """#!/bin/sh
for word; do [ "$word" != -G ] || exit 0; done
cd && exec sh -c "$word"
"""


class TestStreams(Fixtures):
    test_the_provider_checks_pass = Suite.test_the_provider_checks_pass

    @pytest.fixture
    def target(self, tmp_path):
        (tmp_path / "ssh").write_text(LOCAL_SSH)
        (tmp_path / "ssh").chmod(0o755)
        return Target("ssh", {"host": "here"}, {"PATH": f"{tmp_path}:/usr/bin:/bin"})


class TestRunToEnd(Fixtures):
    test_the_provider_checks_pass = Suite.test_the_provider_checks_pass

    @pytest.fixture
    def target(self, tmp_path):
        with Runtime(tmp_path / "service") as service:
            yield Target("runtime", env=service.env)
