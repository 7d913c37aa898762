"""Sessions and turns through `moorage run`, with the scripted agent."""

import fcntl
import json
import os
import re
import shlex
import signal
from pathlib import Path

import pytest
from conftest import AGENT, json_lines, wait_until
from processes import Sleeper
from terminal import Terminal, harmless

FIELDS = ["seq", "session", "turn", "time", "from", "message"]


def line(moorage, *args):
    """A `run` in the session "s", whose agent logs all that it receives."""
    return ("run", *moorage.scripted("--log received"), "--session", "s", *args)


def run(moorage, *args, **options):
    return moorage.json(*line(moorage, *args), **options)[-1]["result"]


def attach(moorage, *args, **options):
    return moorage.json("attach", "s", *args, **options)[-1]["result"]


def received(moorage):
    """The method of each message that the agent got; None for an answer."""
    [session] = moorage.json("sessions")
    return [m.get("method") for m in json_lines(moorage.sh(session["sandbox"], "cat received"))]


def start_until(moorage, text, *args):
    process = moorage.start(*args, "--json", bufsize=0)
    assert any(text.encode() in event for event in process.stdout), process.stderr.read()
    return process


def result_of(process, status=0):
    out, err = process.communicate(timeout=60)
    assert process.returncode == status, err
    return json_lines(out)[-1]["result"]


def test_a_turn_as_json(moorage, provider):
    script = "say a; tool ls; failtool make; cost 0.5; say b"
    *events, last = moorage.json("run", *moorage.scripted(provider=provider), script)
    result = last["result"]
    assert (result["status"], result["text"], result["stop_reason"]) == (
        "completed",
        "ab",
        "end_turn",
    )
    assert (result["usage"]["total_tokens"], result["usage"]["cost"]) == (15, 0.5)
    calls = [(call["title"], call["status"]) for call in result["tool_calls"]]
    assert calls == [("ls", "completed"), ("make", "failed")]

    log = moorage.json("events", result["session"])
    assert [event["seq"] for event in log] == list(range(1, len(log) + 1))
    assert all(list(event) == FIELDS for event in log)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", log[0]["time"])
    assert events == [event for event in log if event["turn"] == result["turn"]]
    assert moorage.json("events", result["session"], "--after", 3) == log[3:]


def test_turns_continue_a_session_and_each_run_shows_its_own(moorage):
    run(moorage, "--turn", "t1", "remember kiwi; say one")
    *events, last = moorage.json("run", "recall", "--session", "s", "--turn", "t2")
    assert last["result"]["text"] == "kiwi"
    assert {event["turn"] for event in events} == {"t2"}
    assert moorage.json("attach", "s") == [*events, last]
    assert moorage.json("attach", "s", "--after", events[0]["seq"]) == [*events[1:], last]
    assert attach(moorage, "--turn", "t1")["text"] == "one"
    assert b"t9" in moorage.run("attach", "s", "--turn", "t9", status=1).stderr


def test_a_line_with_ids_is_safe_to_repeat(moorage):
    first = moorage.json(*line(moorage, "--turn", "t", "say once"))
    assert moorage.json(*line(moorage, "--turn", "t", "say once")) == first
    assert b"prompt" in moorage.run(*line(moorage, "--turn", "t", "say other"), status=1).stderr
    moorage.run("run", "--session", "s", "--agent-command", "cat", "hi", status=1)
    assert received(moorage).count("session/prompt") == 1


def test_a_finished_line_can_be_repeated_after_its_sandbox_is_removed(moorage):
    first = run(moorage, "--turn", "t", "say once")
    moorage.run("sandbox", "rm", moorage.json("sessions")[0]["sandbox"])
    assert run(moorage, "--turn", "t", "say once") == first


def test_racing_runs_share_one_sandbox_session_and_turn(moorage):
    racers = [moorage.start(*line(moorage, "--turn=t", "--json", "count 5 20")) for _ in range(3)]
    assert [result_of(racer)["text"] for racer in racers] == ["0 1 2 3 4 "] * 3
    assert len(moorage.json("sandbox", "ls")) == 1
    assert received(moorage) == ["initialize", "session/new", "session/prompt"]


def test_a_prompt_from_stdin(moorage):
    long = "é" * 200_000
    assert run(moorage, "-", input=f"\ufeffsay {long}\r\n".encode())["text"] == long
    assert b"NUL" in moorage.run(*line(moorage, "-"), input=b"a\0b", status=2).stderr
    assert b"UTF-8" in moorage.run(*line(moorage, "-"), input=b"a\xffb", status=2).stderr


def test_a_detached_turn_goes_on_and_later_prompts_wait_in_order(moorage):
    assert moorage.run(*line(moorage, "--detach", "sleep 500; remember late")).stdout == b"s\n"
    assert run(moorage, "recall")["text"] == "late"


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_a_host_that_dies_only_detaches(moorage, death):
    host = start_until(moorage, '"1 "', *line(moorage, "count 20 20"))
    host.send_signal(death)
    host.wait()
    assert attach(moorage)["text"] == "".join(f"{n} " for n in range(20))
    assert run(moorage, "say B")["text"] == "B"
    assert received(moorage) == ["initialize", "session/new", *["session/prompt"] * 2]


def test_several_hosts_see_the_same_turn(moorage):
    run(moorage, "ask go; count 300 1", status=3)
    followers = [start_until(moorage, "seq", "events", "s", "--follow") for _ in range(2)]
    hosts = [moorage.start("attach", "s", "--permissions", "allow", "--json") for _ in range(3)]
    outputs = [json_lines(host.communicate(timeout=60)[0]) for host in hosts]
    assert outputs[0] == outputs[1] == outputs[2]
    assert outputs[0][-1]["result"]["status"] == "completed"
    assert received(moorage).count(None) == 1
    log = moorage.json("events", "s")
    for follower in followers:
        assert [json.loads(follower.stdout.readline()) for _ in log[1:]] == log[1:]


def test_a_reader_that_never_reads_holds_up_nobody(moorage):
    run(moorage, "big 200000")
    start_until(moorage, "seq", "events", "s", "--follow")
    for _ in range(12):
        assert run(moorage, "big 8001; count 3")["text"] == "x" * 8001 + "0 1 2 "


@pytest.mark.parametrize(("policy", "text"), [("allow", "[yes]"), ("deny", "[no]")])
def test_a_policy_answers_and_is_stored(moorage, policy, text):
    assert run(moorage, "--permissions", policy, "ask one")["text"] == text
    assert run(moorage, "ask two")["text"] == text


def test_a_new_policy_answers_the_open_request(moorage):
    assert run(moorage, "--turn=t", "ask one", status=3)["status"] == "waiting"
    assert run(moorage, "--turn=t", "ask one", "--permissions", "deny")["text"] == "[no]"


def test_with_no_terminal_the_printed_line_answers(moorage):
    hint = moorage.run(*line(moorage, "ask Delete it"), status=3).stderr.decode()
    assert "Delete it" in hint
    assert moorage.json("sessions")[0]["status"] == "waiting"
    answer = shlex.split(re.search("moorage (answer .*)", hint)[1], comments=True)
    moorage.run(*answer)
    moorage.run(*answer, status=1)
    assert attach(moorage)["text"] == "[yes]"


def test_answers_by_decision_and_by_choice(moorage):
    run(moorage, "ask a; ask b; ask c", status=3)
    assert b"yes, always, no" in moorage.run("answer", "s", "perhaps", status=2).stderr
    for word, status in (("always", 3), ("deny", 3), ("yes", 0)):
        moorage.run("answer", "s", word)
        result = attach(moorage, status=status)
    assert result["text"] == "[always][no][yes]"


def test_a_request_can_time_out(moorage):
    terminal = Terminal(moorage, *line(moorage, "--answer-timeout", 0.5, "ask a"))
    assert "[no]" in terminal.finish()


def test_a_terminal_is_asked(moorage):
    terminal = Terminal(moorage, *line(moorage, "ask a; ask b; ask c"))
    for times, reply in enumerate(["", "what", "y", "n", "always"], 1):
        terminal.expect("Allow?", times)
        terminal.type(reply + "\n")
    terminal.finish()
    assert attach(moorage)["text"] == "[yes][no][always]"


def test_a_question_is_withdrawn_when_another_host_answers(moorage):
    terminal = Terminal(moorage, *line(moorage, "ask a; ask b"))
    terminal.expect("Allow?")
    terminal.type("y")
    moorage.run("answer", "s", "deny")
    terminal.expect("Allow?", 2)
    terminal.type("\n\x04")
    assert "elsewhere" in terminal.finish(3)
    assert attach(moorage, status=3)["text"] == "[no]"


def test_ctrl_c_at_a_question_cancels_and_settles_it(moorage):
    terminal = Terminal(moorage, *line(moorage, "ask a"))
    terminal.expect("Allow?")
    terminal.type("\x03")
    assert "Cancelled" in terminal.finish(1)
    assert received(moorage).count(None) == 1


def test_ctrl_c_cancels_the_turn_and_the_session_goes_on(moorage):
    host = start_until(moorage, '"begun"', *line(moorage, "say begun; hang"))
    host.send_signal(signal.SIGINT)
    result = result_of(host, 1)
    assert (result["status"], result["text"]) == ("cancelled", "begun")
    assert run(moorage, "say more")["text"] == "more"


def test_ctrl_c_cancels_the_turn_though_its_json_is_not_read(moorage):
    run(moorage, "say hello")
    # The pipe holds one page, so the second of these lines is the last, and cannot be written.
    script = "big 3000; sleep 100; big 3000; hang"
    host = moorage.start(*line(moorage, "--json", script), pipesize=4096)
    wait_until(lambda: moorage.run("events", "s").stdout.count(b"x" * 3000) == 2)
    host.send_signal(signal.SIGINT)
    wait_until(lambda: b"session/cancel" in moorage.run("events", "s").stdout)
    assert json_lines(host.communicate(timeout=60)[0])[-1]["result"]["status"] == "cancelled"


def test_a_second_ctrl_c_only_detaches(moorage):
    terminal = Terminal(moorage, *line(moorage, "say begun; deaf 60000"))
    terminal.expect("begun")
    terminal.type("\x03")
    terminal.expect("Cancelling")
    terminal.type("\x03")
    terminal.finish(-signal.SIGINT)
    assert moorage.json("sessions")[0]["status"] == "running"


def test_another_host_cancels(moorage):
    host = start_until(moorage, '"begun"', *line(moorage, "say begun; hang"))
    moorage.run("cancel", "s")
    assert result_of(host, 1)["stop_reason"] == "cancelled"
    assert received(moorage) == ["initialize", "session/new", "session/prompt", "session/cancel"]
    assert b"No turn" in moorage.run("cancel", "s").stderr


@pytest.mark.parametrize(
    ("agent", "cause"),
    [("no-such-agent", "not found"), ("echo bad config >&2; exit 5", "bad config")],
)
def test_an_agent_that_cannot_start_leaves_nothing(moorage, agent, cause):
    broken = ("run", "--session", "s", "--agent-command", agent, "hi")
    assert cause in moorage.run(*broken, status=1).stderr.decode()
    [last] = moorage.json(*broken, status=1)
    assert (last["result"]["status"], last["result"]["error"]["code"]) == ("failed", "agent")
    assert cause in last["result"]["error"]["stderr"]
    assert moorage.json("sessions") == moorage.json("sandbox", "ls") == []
    assert run(moorage, "say fine")["text"] == "fine"


def test_a_failed_start_spares_what_was_there_before(moorage):
    run(moorage, "say hi")
    [session] = moorage.json("sessions")
    for place in (("--sandbox", session["sandbox"]), ("--key", "session:s")):
        moorage.run("run", *place, "--agent-command", "false", "hi", status=1)
    assert moorage.json("sessions") == [session]
    assert run(moorage, "say still")["text"] == "still"


def test_an_agent_that_never_answers_is_timed_out_and_ended(moorage):
    sleeper = Sleeper()
    where = ("--sandbox", moorage.sandbox(), "--start-timeout", 1)
    done = moorage.run("run", *where, "--agent-command", sleeper, "hi", status=1)
    assert b"initialize" in done.stderr
    sleeper.wait_for(0)


def test_ctrl_c_while_the_agent_starts(moorage):
    sleeper = Sleeper()
    host = moorage.start("run", "--session", "s", "--agent-command", sleeper, "hi")
    sleeper.wait_for(1)
    assert b"no turn" in moorage.run("attach", "s").stderr
    host.send_signal(signal.SIGINT)
    assert host.wait(30) == 1
    assert moorage.json("sessions") == moorage.json("sandbox", "ls") == []


@pytest.mark.parametrize(("end", "cause"), [("crash 3", "3"), ("child; die", "137|signal|KILL")])
def test_an_agent_that_dies_fails_the_turn(moorage, end, cause):
    result = run(moorage, f"say partial; stderr last words; {end}", status=1)
    assert (result["status"], result["text"]) == ("failed", "partial")
    assert re.search(cause, result["error"]["message"])
    assert "last words" in result["error"]["stderr"]
    assert b"last words" in moorage.run("attach", "s", status=1).stderr


@pytest.mark.parametrize("ability", ["--resume", "--load"])
def test_the_next_prompt_restarts_a_dead_agent_with_its_memory(moorage, ability):
    again = ("run", *moorage.scripted(ability), "--session", "s")
    moorage.run(*again, "remember kiwi; say old; crash 1", status=1)
    assert moorage.json(*again, "recall")[-1]["result"]["text"] == "kiwi"


def test_an_agent_that_cannot_resume_does_not_pretend_to(moorage):
    run(moorage, "remember kiwi; crash 1", status=1)
    result = run(moorage, "recall")
    assert result["restored"] == "recap" and "kiwi" not in result["text"]
    prompts = [
        e for e in moorage.json("events", "s") if e["message"].get("method") == "session/prompt"
    ]
    assert "remember kiwi" in prompts[-1]["message"]["params"]["prompt"][0]["text"]


@pytest.mark.slow
def test_an_agent_that_ignores_a_cancel_is_killed(moorage):
    host = start_until(moorage, '"begun"', *line(moorage, "say begun; deaf 600000"))
    moorage.run("cancel", "s")
    assert result_of(host, 1)["status"] == "cancelled"
    assert moorage.json("sessions")[0]["status"] == "stopped"


def test_an_error_from_the_agent_fails_only_its_turn(moorage):
    assert "overloaded" in run(moorage, "error overloaded", status=1)["error"]["message"]
    assert run(moorage, "call fs/read_text_file")["text"] == "[error -32601]"


def test_removing_the_sandbox_fails_the_turn(moorage):
    host = start_until(moorage, '"begun"', *line(moorage, "say begun; hang"))
    moorage.run("sandbox", "rm", moorage.json("sessions")[0]["sandbox"])
    assert "sandbox" in result_of(host, 1)["error"]["message"]


def test_noise_becomes_system_events(moorage):
    deep = '{"jsonrpc":"2.0","method":"x","params":' + "[" * 200 + "]" * 200 + "}"
    noise = ["Welcome!", r"\xff\x00\x1b[2J", "[1]", '{"cut":', deep]
    quiet = moorage.json(*line(moorage, "say ok"))
    done = moorage.run(*line(moorage, "--json", "".join(f"raw {n};" for n in noise) + "say ok"))
    *events, last = json_lines(harmless(done.stdout))
    assert last["result"]["text"] == "ok"
    assert len(events) == len(quiet[:-1]) + len(noise)
    assert any(e["from"] == "system" and "Welcome!" in str(e["message"]) for e in events)


def test_invalid_utf8_is_replaced(moorage):
    update = r'{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"a\xffb"}}'
    script = f'raw {{"jsonrpc":"2.0","method":"session/update","params":{{"update":{update}}}}}'
    assert run(moorage, script)["text"] == "a\ufffdb"


def test_a_large_message_is_whole_and_one_past_the_limit_is_reported(moorage):
    assert run(moorage, f"big {8 << 20}")["text"] == "x" * (8 << 20)
    *events, last = moorage.json(*line(moorage, f"big {65 << 20}; say on"))
    assert last["result"]["text"] == "on"
    assert any(e["from"] == "system" and "64 MiB" in str(e["message"]) for e in events)


def test_a_supervisor_killed_in_a_line_past_the_limit_ends_the_turn(moorage):
    flood = f"head -c {65 << 20} /dev/zero; sleep 1; kill -9 0"
    agent = ["--agent-command", flood, "--start-timeout", 30]
    assert b"supervisor was killed" in moorage.run("run", *agent, "hello", status=1).stderr


def test_secrets_are_masked_even_by_a_host_that_lacks_them(moorage):
    secret = 'dummy-"quoted"-value'
    leak = "sh printenv TOKEN"
    first = run(
        moorage, "--secret", "TOKEN", f"sh printenv TOKEN | wc -c; {leak}", env={"TOKEN": secret}
    )
    assert first["text"].startswith(f"{len(secret) + 1}\n")
    crash = moorage.run("run", "--session=s", f"{leak}; {leak} >&2; crash 1", status=1)
    stored = b"".join(path.read_bytes() for path in moorage.home.iterdir() if path.is_file())
    assert b"printenv" in stored
    for output in (crash.stdout, crash.stderr, moorage.run("events", "s").stdout, stored):
        assert b"quoted" not in output


def test_removing_a_session_ends_its_processes_and_keeps_the_sandbox(moorage):
    sleeper = Sleeper()
    host = moorage.start(*line(moorage, f"sh setsid {sleeper} >/dev/null &; hang"))
    sleeper.wait_for(1)
    moorage.run("sessions", "rm", "s")
    sleeper.wait_for(0)
    assert wait_until(host.poll) == 1
    assert moorage.json("sessions") == []
    assert len(moorage.json("sandbox", "ls")) == 1


def test_many_removed_sessions_leave_no_process(moorage, provider):
    sleeper = Sleeper()
    mount = ("--mount", f"{AGENT}:{AGENT}") if provider == "bubblewrap" else ()
    sandbox = moorage.sandbox("--provider", provider, *mount)
    agent = ("--sandbox", sandbox, "--agent-command", f"(setsid {sleeper} &); exec {AGENT}")
    ids = [f"s{n}" for n in range(10)]
    for each in ids:
        moorage.run("run", *agent, "--session", each, "hi")
    sleeper.wait_for(len(ids))
    moorage.run("sessions", "rm", *ids)
    sleeper.wait_for(0)


@pytest.mark.parametrize("capacity", [4096, 16384, 1 << 20])
def test_a_kill_leaves_whole_lines_in_a_full_pipe(moorage, capacity):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, capacity)
    host = moorage.start("run", *moorage.scripted(), "--json", "burst 20000", stdout=writer)
    os.close(writer)
    threads = Path(f"/proc/{host.pid}/task")
    wait_until(lambda: any("pipe_write" in each.read_text() for each in threads.glob("*/wchan")))
    host.kill()
    host.wait()
    with open(reader, "rb") as pipe:
        output = pipe.read()
    assert output.endswith(b"\n") and json_lines(output)[0]["seq"]
