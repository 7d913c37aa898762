"""Turns in passes, questions, settings and restarts, as a person types them."""

import json
import time

from conftest import json_lines, wait_until
from terminal import Terminal


def start(moorage, flags=""):
    moorage.run("run", *moorage.scripted(flags), "--session", "s", "say hello")


def test_short_lived_processes_drive_a_turn_to_its_end(moorage):
    script = "count 3 100; ask Edit; ask Test; say done"
    line = ["drive", *moorage.scripted("--log heard"), "--session", "s", "--turn", "t"]
    line += ["--rule", "execute=allow", script]
    assert moorage.run(*line, status=None).returncode == 4
    wait_until(lambda: moorage.run(*line, status=None).returncode == 0)

    first, second = (moorage.run(*line).stdout for _ in range(2))
    assert first == second
    assert json.loads(first)["result"]["text"] == "0 1 2 [yes][yes]done"
    heard = json_lines(moorage.sh(moorage.json("sessions")[0]["sandbox"], "cat heard"))
    assert [message.get("method") for message in heard].count("session/prompt") == 1


def test_a_pass_ends_a_turn_that_is_past_its_limit(moorage):
    line = ["drive", *moorage.scripted(), "--session", "s", "--turn", "t", "--timeout", 1, "hang"]
    moorage.run(*line, status=4)
    time.sleep(1.1)
    error = json.loads(moorage.run(*line, status=1).stdout)["result"]["error"]
    assert error["code"] == "deadline"


def test_a_turn_that_ended_unseen_is_not_past_its_limit(moorage):
    line = ["drive", *moorage.scripted(), "--session", "s", "--turn", "t", "--timeout", 1]
    line.append("sleep 200; burst 5000; sh touch done")
    moorage.run(*line, status=4)
    moorage.sh(moorage.json("sessions")[0]["sandbox"], "until [ -e done ]; do sleep 0.1; done")
    time.sleep(1.1)
    moorage.run(*line)


def test_a_question_is_answered_from_another_host(moorage):
    asked = moorage.run("run", *moorage.scripted(), "--session", "s", "question Colour?", status=3)
    assert b"Colour?" in asked.stderr and b"--content JSON" in asked.stderr
    moorage.run("answer", "s", "allow", "--content", '{\r\n"answer": "red"}\n')
    assert moorage.json("attach", "s")[-1]["result"]["text"] == "[accept:red]"


def test_a_question_is_put_to_the_terminal(moorage):
    script = "question Colour?; question Size?"
    terminal = Terminal(moorage, "run", *moorage.scripted(), "--session", "s", script)
    for times, reply in enumerate(['dark "red"', ""], 1):
        terminal.expect("empty to skip", times)
        terminal.type(reply + "\n")
    terminal.finish()
    text = moorage.json("attach", "s")[-1]["result"]["text"]
    assert text.startswith('[accept:dark "red"][decline')


def test_settings_reach_a_restarted_agent_before_its_prompt(moorage):
    start(moorage, "--resume --modes --log heard")
    moorage.run("settings", "s", "--mode", "plan", "--thought-level", "high")
    moorage.run("run", "--session", "s", "--model", "large", "sh : >heard; die", status=1)
    assert b"agent restarted" in moorage.run("run", "--session", "s", "mode").stdout

    heard = json_lines(moorage.sh(moorage.json("sessions")[0]["sandbox"], "cat heard"))
    sent = [m["params"].get("configId") or m["method"].removeprefix("session/") for m in heard]
    assert sent == ["initialize", "resume", "model", "thought_level", "set_mode", "prompt"]
    assert {s["id"]: s["value"] for s in moorage.json("settings", "s")}["mode"] == "plan"


def test_the_last_value_of_a_repeated_setting_counts(moorage):
    twice = ["--setting", "thought_level=low", "--setting", "thought_level=high"]
    moorage.run("run", *moorage.scripted("--modes"), "--session", "s", *twice, "hi", timeout=20)
    assert {s["id"]: s["value"] for s in moorage.json("settings", "s")}["thought_level"] == "high"


def test_rules_given_later_come_into_force_with_their_policy(moorage):
    asking = ["--session", "s", "--turn", "t", "ask Run; ask Again"]
    moorage.run("run", *moorage.scripted(), *asking, status=3)
    policy = ["--permissions", "allow", "--rule", "execute=deny"]
    assert moorage.json("run", *policy, *asking)[-1]["result"]["text"] == "[no][no]"


def test_history_and_restart(moorage, tmp_path):
    start(moorage, "--load")
    moorage.run("restart", "s")
    (tmp_path / "shot.png").write_bytes(b"\x89PNG")
    moorage.run("run", "--session", "s", "--attach", tmp_path / "shot.png", "failtool Test")
    shown = moorage.run("history", "s").stdout.decode().split("\n\n")
    assert shown[:4] == [
        "You: say hello",
        "Agent: hello",
        "You: failtool Test",
        "Tool (failed): Test",
    ]
    assert moorage.json("sessions", "--status", "stopped") == []


def test_a_host_that_cannot_see_the_sandbox_leaves_its_turn_alone(moorage):
    moorage.run("run", *moorage.scripted(), "--session", "s", "ask Edit", status=3)
    sandboxes = moorage.home / "sandboxes"
    hidden = sandboxes.rename(moorage.home / "elsewhere")
    try:
        assert moorage.json("events", "s")[-1]["message"]["method"] == "session/request_permission"
        assert b"not on this machine" in moorage.run("answer", "s", "allow", status=1).stderr
    finally:
        hidden.rename(sandboxes)
    assert moorage.json("attach", "s", "--permissions", "allow")[-1]["result"]["text"] == "[yes]"
