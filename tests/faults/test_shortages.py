"""Memory and descriptors run out, at each place in the main job that asks for them."""

import pytest
from adversity import Host, check_nothing_is_left
from fixtures import moorage  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("how", ["once", "lasting"])
@pytest.mark.parametrize(("what", "at_least"), [("memory", 1000), ("descriptors", 40)])
def test_each_request_is_refused_in_turn(moorage, what, at_least, how):
    host = Host(moorage, "bubblewrap", what, how)
    print(f"{host.refusals} requests for {what} refused ({how}), in {len(host.jobs)} jobs")
    host.check()
    assert host.refusals >= at_least
    check_nothing_is_left(moorage)
