"""What ACP asks of `moorage acp`, beyond what the official client checks."""

import contextlib
import json
import sqlite3

import pytest
from command import Moorage
from peers import Editor


@pytest.fixture
def moorage(tmp_path):
    with contextlib.closing(Moorage(tmp_path / "home")) as command:
        yield command


@pytest.fixture
def editor(moorage, tmp_path):
    (tmp_path / "project").mkdir()
    return Editor(moorage, tmp_path / "project", *moorage.scripted(provider="local"))


def withdrawn(editor):
    cancels = [message for message in editor.heard if message.get("method") == "$/cancel_request"]
    return [message["params"]["requestId"] for message in cancels]


def test_only_an_unanswered_request_is_withdrawn(moorage, editor):
    def next_request():
        return editor.until(lambda message: "method" in message and "id" in message)["id"]

    prompt = editor.begin("ask first; question unseen; ask second")
    editor.send(id=next_request(), result={"outcome": {"outcome": "selected", "optionId": "yes"}})
    second = next_request()
    moorage.run("cancel", editor.session)
    editor.reply(prompt)
    if second not in withdrawn(editor):
        editor.until(lambda _: second in withdrawn(editor))
    assert withdrawn(editor) == [second]


def test_a_wrong_type_is_an_invalid_parameter(editor):
    for method, params in {
        "initialize": {"protocolVersion": "one"},
        "session/new": {"cwd": "/tmp", "mcpServers": 3},
        "session/prompt": {"sessionId": 3, "prompt": []},
        "session/close": {},
        "session/list": {"cwd": 3},
    }.items():
        assert editor.ask(method, **params)["error"]["code"] == -32602, method


def test_sessions_are_listed_in_pages(moorage, editor):
    editor.say("hello")
    copies = [f"copy-{number}" for number in range(60)]
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db")) as store, store:
        copy = "INSERT INTO records SELECT kind, ?, version, data FROM records WHERE id = ?"
        store.executemany(copy, [(id, editor.session) for id in copies])
    first = editor.ask("session/list")["result"]
    rest = editor.ask("session/list", cursor=first["nextCursor"])["result"]
    listed = [session["sessionId"] for session in first["sessions"] + rest["sessions"]]
    assert (listed, "nextCursor" in rest) == (sorted([editor.session, *copies]), False)
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db")) as store, store:
        store.execute("DELETE FROM records WHERE id LIKE 'copy-%'")


def test_usage_and_a_request_to_sign_in_are_passed_on(moorage, editor):
    usage = editor.reply(editor.begin("hello"))["result"]["usage"]
    assert (usage["inputTokens"], usage["outputTokens"], usage["totalTokens"]) == (10, 5, 15)
    messages = [event["message"] for event in moorage.json("events", editor.session)]
    [last] = [message["id"] for message in messages if message.get("method") == "session/prompt"]
    refusal = {"jsonrpc": "2.0", "id": last + 1, "error": {"code": -32000, "message": "Sign in"}}
    error = editor.reply(editor.begin(f"raw {json.dumps(refusal)}"))["error"]
    assert (error["code"], "Sign in" in error["message"]) == (-32000, True)
