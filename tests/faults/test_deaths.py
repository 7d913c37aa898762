"""The host dies before and after each thing that the main job does to the store or the sandbox."""

import collections
import itertools
import signal

import pytest
from adversity import Host, check_job, check_nothing_is_left
from fixtures import moorage  # noqa: F401


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["bubblewrap", "local"])
def test_the_next_host_finishes_the_job(moorage, provider):
    deaths = collections.Counter()
    for point in itertools.count(1):
        first = Host(moorage, provider, "die", point)
        if first.status != -signal.SIGKILL:
            break
        deaths.update(first.notes)
        if first.jobs:  # it had begun to clear up, so that is all there is to finish
            check_job(first.jobs[0])
            for session in moorage.json("sessions"):
                moorage.run("sessions", "rm", session["id"])
            moorage.close()
        else:
            Host(moorage, provider, "die", 0).check()
        check_nothing_is_left(moorage)
    first.check()
    print(f"{deaths.total()} deaths: {dict(deaths)}")
    assert min(deaths["died after a commit"], deaths["died after a write to the inbox"]) >= 8
