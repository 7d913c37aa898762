"""Much output, and large output, arrives whole."""


def texts(events):
    updates = (event["message"].get("params", {}).get("update", {}) for event in events)
    return [update["content"]["text"] for update in updates if "content" in update]


def run_turn(moorage, provider, prompt):
    """The texts of a turn, on which its output, its result and the stored log all agree."""
    line = ["run", *moorage.scripted(provider=provider), "--session", "s", prompt]
    *events, last = moorage.json(*line)
    log = moorage.json("events", "s")

    # Compared as booleans, because pytest would take minutes to show how they differ.
    gapless = [event["seq"] for event in log] == list(range(1, len(log) + 1))
    stored = events == [event for event in log if event["turn"]]
    folded = last["result"]["text"] == "".join(texts(events))
    assert (last["result"]["status"], gapless, stored, folded) == ("completed", True, True, True)
    return texts(events)


def test_a_burst_of_100_000_events(moorage):
    said = run_turn(moorage, "bubblewrap", "burst 100000")
    assert len(said) == 100_000
    assert len(set(map(len, said))) == 1
    assert [i for i, text in enumerate(said) if text.rstrip("x") != f"{i} "][:5] == []


def test_a_message_of_20_megabytes(moorage, provider):
    before, big, after = run_turn(moorage, provider, "say before; big 20000000; say after")
    assert (before, after) == ("before", "after")
    assert (len(big), set(big)) == (20_000_000, {"x"})
