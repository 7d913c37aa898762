"""Arguments, results and errors, as Python sees them."""

import datetime
import errno
import json
import pickle

import moorage
import pytest


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"copy": 1}, TypeError, "copy: must be a string, not int"),
        ({"copy": "\udcff"}, ValueError, "copy: has a lone surrogate"),
        ({"key": "a\0b"}, ValueError, "key: must be a string without NUL"),
        ({"setup": "true"}, TypeError, "setup: must be a list"),
        ({"setup": ["true", None]}, TypeError, r"setup\[1\]"),
        ({"secrets": {"KEY": b"hush"}}, TypeError, "^secrets.KEY: must be a string, not bytes$"),
        ({"network": "lan"}, ValueError, "network: must be one of none, host"),
        ({"mounts": [{"host": "/"}]}, TypeError, r"mounts\[0\].path: is required"),
        ({"mounts": [{"hots": "/"}]}, TypeError, "unknown field 'hots'"),
        ({"mounts": [moorage.Mount("/", "/a", writable=1)]}, TypeError, "writable"),
        ({"on_progress": 3}, TypeError, "on_progress"),
        ({"deadline": float("nan")}, ValueError, "deadline"),
        ({"deadline": -1}, ValueError, "deadline"),
        ({"deadline": True}, TypeError, "deadline"),
        ({"colour": "red"}, TypeError, "colour"),
    ],
)
def test_bad_input_names_the_field(client, options, error, message):
    with pytest.raises(error, match=message):
        client.create_sandbox(**options)


def test_paths_buffers_and_durations_are_taken(sandbox, tmp_path):
    result = sandbox.exec(
        ("sh", "-c", "cat; pwd"),
        cwd=tmp_path,
        input=memoryview(b"\xff\0"),
        timeout=datetime.timedelta(minutes=1),
    )
    assert result.stdout == b"\xff\0" + bytes(tmp_path) + b"\n"
    assert pickle.loads(pickle.dumps(result)) == result


def test_an_error_has_a_class_and_pickles(client):
    with pytest.raises(moorage.NotFoundError, match="local/none") as caught:
        client.sandbox("local/none")
    error = pickle.loads(pickle.dumps(caught.value))
    assert type(error) is moorage.NotFoundError
    assert (error.code, str(error)) == (moorage.ErrorCode.NOT_FOUND, caught.value.message)


def test_a_deadline_is_a_timeout_error(sandbox):
    with pytest.raises(TimeoutError) as caught:
        sandbox.exec(["sleep", "600"], deadline=0.05)
    assert str(caught.value) == caught.value.message
    assert pickle.loads(pickle.dumps(caught.value)).code == "deadline"


def test_events_are_typed_and_serialize(session):
    events = list(session.prompt("think hm; say hi; tool ls"))
    assert "".join(event.text for event in events) == "hi"
    said = next(event for event in events if event.type is moorage.EventType.TEXT)
    assert (said.from_, said.tool_call, said.plan) == ("agent", None, [])
    assert said.time.tzinfo and said.message["method"] == "session/update"
    stored = json.loads(said.to_json())
    assert (stored["from"], stored["message"], stored["time"][-1]) == ("agent", said.message, "Z")
    assert not hasattr(said, "__dict__")


def test_a_number_too_long_for_python_spoils_no_event(session):
    turn = session.prompt(
        'raw {"jsonrpc":"2.0","method":"x","params":[' + "9" * 5000 + "]}; say hi"
    )
    assert "".join(event.text for event in turn) == "hi"


def test_a_failed_turn_holds_an_exception(session):
    assert isinstance(session.prompt("error no").result().error, moorage.AgentError)


def test_a_closed_handle_refuses_calls(client, sandbox):
    with client.sandbox(sandbox.id) as twin:
        twin.close()
    with pytest.raises(moorage.ClosedError, match="sandbox"):
        twin.describe()
    assert sandbox.describe().id == sandbox.id


def test_errno_is_both_a_name_and_a_number(sandbox):
    with pytest.raises(moorage.NotFoundError) as raised:
        sandbox.read_file("nope")
    cause = raised.value.errno
    assert cause == "ENOENT" and cause == errno.ENOENT and cause != errno.EISDIR
    assert cause in (errno.EEXIST, errno.ENOENT) and int(cause) == errno.ENOENT
    assert raised.value.to_dict()["errno"] == "ENOENT"
    assert moorage.DeniedError("no", errno=errno.EROFS).to_dict()["errno"] == "EROFS"
    assert moorage.DeadlineError("late").errno is None
