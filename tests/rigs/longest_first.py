"""A plug-in for pytest: the longest files start first, so that none is left to run alone."""

LONGEST = ["test_outages.py", "test_agents.py", "test_kubernetes.py", "test_unwatched.py"]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST)
