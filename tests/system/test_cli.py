"""The command line itself: help, bad usage, listings and what reaches a terminal."""

import re
import stat

import pytest
from conftest import ROOT
from terminal import Terminal, harmless

ESCAPED = r"a\u001b]0title\u0007b\u009b2Jc\u202ed\u0000e\rf\u007fg"
CONTROLS = "a\x1b]0title\x07b\x9b2Jc\u202ed"


def command_names(moorage):
    overview = moorage.run("--help").stdout.decode()
    return re.findall(r"^  (\S.*?)  ", overview.split("\nOptions:\n")[0], re.MULTILINE)


def test_version(moorage):
    version = re.search('MOOR_VERSION "(.*)"', (ROOT / "include/moorage/base.h").read_text())[1]
    assert moorage.run("--version").stdout.decode() == f"moorage {version}\n"


def test_every_command_and_option_has_help_and_is_in_the_manual(moorage):
    manual = (ROOT / "docs/cli.md").read_text()
    names = command_names(moorage)
    assert {"run", "attach", "exec", "sandbox create", "sessions rm"} <= set(names)
    for name in names:
        text = moorage.run(*name.split(), "--help").stdout.decode()
        assert f"Usage: moorage {name} " in text
        assert f"`{name}" in manual
        for option in re.findall("^  (--[a-z-]+)", text, re.MULTILINE):
            assert option in manual
    assert not moorage.home.exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Usage:"),
        ("launch", "unknown command 'launch'"),
        ("sandbox", "needs one of: create, ls, "),
        ("run", "needs PROMPT"),
        ("run fix it", "unexpected argument 'it'"),
        ("run --bogus hi", "unknown option --bogus"),
        ("run hi --session", "--session needs ID"),
        ("run hi --session=", "not empty"),
        ("run hi --session a --session b", "twice"),
        ("run hi --json=yes", "takes no value"),
        ("run hi --follow", "run has no option --follow"),
        ("run hi --permissions maybe", "ask|allow|deny"),
        ("run hi --start-timeout nan", "seconds"),
        ("run hi --agent claude --agent-command cat", "not both"),
        ("run hi --sandbox local/x --copy .", "--copy"),
        ("run -", "empty"),
        ("events s --after -1", "whole number"),
        ("events s --after 99999999999999999999", "whole number"),
        ("answer s first allow", "REQUEST"),
        ("sandbox create --env NAME", "NAME=value"),
        ("sandbox create --mount /tmp", "HOST:PATH"),
        ("sandbox create --secret UNSET", "UNSET"),
        ("sandbox create --secret KEY=hunter2", "only a name"),
    ],
)
def test_bad_usage(moorage, line, cause):
    done = moorage.run(*line.split(), status=2)
    assert cause in done.stderr.decode()
    assert b"hunter2" not in done.stderr
    assert done.stdout == b""
    assert moorage.json("sandbox", "ls") == []


@pytest.mark.parametrize(
    "line",
    [
        "attach gone",
        "events gone",
        "cancel gone",
        "answer gone allow",
        "diff gone",
        "diff local/gone",
        "sessions rm gone",
        "sandbox rm local/gone",
        "run --sandbox local/gone hi",
    ],
)
def test_an_unknown_id_is_named(moorage, line):
    assert b"gone" in moorage.run(*line.split(), status=1).stderr


def test_the_store_option_goes_anywhere(moorage, tmp_path):
    store = f"sqlite:{tmp_path}/other.db"
    sandbox = moorage.run("--store", store, "sandbox", "create").stdout.decode().strip()
    try:
        assert moorage.json("sandbox", "ls") == []
        assert moorage.json("sandbox", f"--store={store}", "ls")[0]["id"] == sandbox
        assert moorage.json("sandbox", "ls", env={"MOORAGE_STORE": store})[0]["id"] == sandbox
    finally:
        moorage.run("sandbox", "rm", sandbox, "--store", store)
    assert stat.S_IMODE(moorage.home.stat().st_mode) == 0o700


def test_sandboxes_are_listed_found_by_key_and_removed(moorage):
    first = moorage.sandbox("--key", CONTROLS, "--tenant", "acme")
    second = moorage.sandbox("--provider", "local")
    assert moorage.sandbox("--key", CONTROLS, "--tenant", "acme") == first
    [info] = moorage.json("sandbox", "ls", "--tenant", "acme")
    assert (info["id"], info["status"], info["key"]) == (first, "running", CONTROLS)

    rows = harmless(moorage.run("sandbox", "ls").stdout).splitlines()
    assert [row.split()[0] for row in rows] == ["SANDBOX", first, second]
    assert rows[0].index("STATUS") == rows[1].index("running") == rows[2].index("running")

    moorage.run("sandbox", "rm", first, "local/gone", second, status=1)
    assert moorage.json("sandbox", "ls") == []


def test_a_failed_setup_shows_its_stderr_and_leaves_nothing(moorage):
    setup = r"printf 'no \033[31mluck\033[2J\377' >&2; exit 4"
    assert "no luck" in harmless(
        moorage.run("sandbox", "create", "--setup", setup, status=1).stderr
    )
    assert moorage.json("sandbox", "ls") == []


def test_doctor(moorage):
    checks = moorage.json("doctor")
    assert any("bubblewrap" in check["name"] and check["ok"] for check in checks)
    passed = [check for check in checks if not check["warning"]]
    assert moorage.run("doctor").stdout.decode().count("✓") == len(passed)


def test_output_that_cannot_be_written_is_an_error(moorage):
    with open("/dev/full", "wb") as full:
        assert b"cannot write" in moorage.run("sessions", stdout=full, status=1).stderr


def test_a_transcript(moorage):
    script = "think hm; say Hello, ; say world; plan read,fix; tool ls; failtool make; cost 0.25"
    out = harmless(moorage.run("run", *moorage.scripted(), "--session", "my fix", script).stdout)
    lines = [re.sub(r"[\d.]+ s ", "T ", line) for line in out.splitlines()]
    assert lines == [
        *("hm", "", "Hello,world", ""),
        *("  Plan", "  [ ] read", "  [ ] fix", ""),
        *("  ✓ ls", "  ✗ make", ""),
        "Completed · T · 2 tool calls (1 failed) · 15 tokens · 0.25 USD",
        "To see what changed: moorage diff 'my fix'",
    ]


def test_a_tool_call_gets_one_line_with_its_latest_title(moorage):
    updates = [
        '"sessionUpdate":"tool_call","toolCallId":"a","title":"Terminal"',
        '"sessionUpdate":"tool_call","toolCallId":"b","title":"Left open"',
        '"sessionUpdate":"tool_call_update","toolCallId":"a","title":"make test"',
        *['"sessionUpdate":"tool_call_update","toolCallId":"a","status":"completed"'] * 2,
    ]
    step = 'raw {"jsonrpc":"2.0","method":"session/update","params":{"update":{%s}}}'
    out = moorage.run("run", *moorage.scripted(), ";".join(step % u for u in updates)).stdout
    assert out.decode().splitlines()[:3] == ["  ✓ make test", "  - Left open (unfinished)", ""]


def test_no_control_character_gets_through(moorage):
    script = f"say {ESCAPED}; tool {CONTROLS}; plan {CONTROLS}; ask {CONTROLS}"
    lines = [
        ("run", *moorage.scripted(), "--session", "s", script),
        ("attach", "s", "--permissions", "allow"),
        ("run", "--session", "s", f"stderr {CONTROLS}; crash 1"),
        ("events", "s"),
        ("events", "s", "--json"),
    ]
    for line in lines:
        done = moorage.run(*line, status=None)
        assert "title" in harmless(done.stdout + done.stderr)
    assert any(
        CONTROLS in str(e["message"].get("params", {}).get("update", {}).get("title"))
        for e in moorage.json("events", "s")
    )


def test_colour_is_for_terminals_that_want_it(moorage):
    line = ("run", *moorage.scripted(), "--session", "s", "tool ls")
    colour = re.compile("\x1b\\[\\d+m")
    assert colour.search(Terminal(moorage, *line).finish())
    assert not colour.search(Terminal(moorage, *line, env={"NO_COLOR": "1"}).finish())
    assert "\x1b" not in Terminal(moorage, *line, env={"TERM": "dumb"}).finish()


def test_a_diff_is_exact_in_a_pipe_and_harmless_on_a_terminal(moorage, tmp_path):
    (tmp_path / "project").mkdir()
    script = r"sh printf 'x\033[2Jy\n' >new"
    moorage.run("run", *moorage.scripted(), "--copy", tmp_path / "project", "--session=s", script)
    patch = moorage.run("diff", "s").stdout
    assert b"+x\x1b[2Jy\n" in patch
    assert moorage.run("diff", moorage.json("sessions")[0]["sandbox"]).stdout == patch
    assert "+x\ufffd[2Jy" in Terminal(moorage, "diff", "s").finish()
