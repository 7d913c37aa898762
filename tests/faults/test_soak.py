"""One client does the main job over and over. ci/soak runs this at length."""

import os

import pytest
from adversity import Host, check_nothing_is_left, query
from fixtures import moorage  # noqa: F401

CYCLES = int(os.environ.get("SOAK_CYCLES", "150"))
PAGE_CACHE = 1536 * 1024  # SQLite's, which may take many cycles to fill


@pytest.mark.slow
def test_nothing_piles_up(moorage):
    host = Host(moorage, "bubblewrap", "soak", CYCLES)
    host.check()
    assert len(host.jobs) == CYCLES

    # A cycle may end while a task of it is still winding down, so one reading proves nothing.
    fifth = -(-CYCLES // 5)
    for name, slack in {"blocks": 0, "descriptors": 0, "heap": PAGE_CACHE}.items():
        readings = [holding[name] for holding in host.holdings]
        early, late = max(readings[:fifth]), min(readings[-fifth:])
        print(f"{name}: {early} early and {late} late in {CYCLES} cycles")
        assert late <= early + slack

    check_nothing_is_left(moorage)
    store = moorage.home / "store.db"
    assert query(store, "SELECT key FROM entries UNION SELECT name FROM logs") == []
    assert query(store, "SELECT kind FROM records ORDER BY kind") == ["site", "store", "store"]
    [settings] = (moorage.home / "system").iterdir()
    assert {path.name for path in moorage.home.rglob("*") if not path.is_relative_to(settings)} <= {
        *("agents", "reserve", "sandboxes", "site-id", "system"),
        *("space", "1", "2", "3", "4"),  # the reserve
        *("store.db", "store.db-shm", "store.db-wal"),
    }
