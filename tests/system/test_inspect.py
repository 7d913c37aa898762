"""`moorage inspect`: its diffs and limits, and the page in Chromium."""

import html
import json
import random
import re

import pytest
from browser import Browser

HOSTILE = "\"'></pre></title><script>document.title='x'</script><img src=x onerror=alert(1)>&lt;%s"


def say(moorage, tmp_path, updates, then="say done", session="s", status=0):
    """Runs a turn in which the agent sends these updates."""
    lines = tmp_path / "updates"
    with lines.open("w") as file:
        for update in updates:
            message = {"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}}
            print(json.dumps(message), file=file)
    # The shell's parent is the agent, whose stdout is the journal.
    script = f"sh cat {lines} >/proc/$PPID/fd/1; {then}"
    options = [*moorage.scripted(provider="local"), "--permissions", "allow", "--json"]
    moorage.run("run", *options, "--session", session, script, status=status)


def edit(call, old, new, path="a.txt", **more):
    diff = {"type": "diff", "path": path, "oldText": old, "newText": new}
    return {"sessionUpdate": "tool_call", "toolCallId": call, "content": [diff], **more}


def patches(moorage):
    page = moorage.run("inspect", "s").stdout.decode()
    return [
        [html.unescape(line).rstrip("\n") for line in re.findall(r">([^<]+)</", patch)][1:]
        for patch in re.findall(r'<pre class="patch"(.*?)</pre>', page, re.DOTALL)
    ]


def apply(patch, old):
    new, at = [], 0
    for line in patch:
        if line[0] == "@":
            start = int(line.split()[1][1:]) - 1
            new, at = new + old[at:start], start
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        if line[0] != "-":
            new.append(line[1:])
    return new + old[at:]


def fewest_edits(old, new):
    row = list(range(len(new) + 1))
    for line in old:
        above, row = row, [row[0] + 1]
        for i, other in enumerate(new):
            row.append(above[i] if line == other else 1 + min(row[i], above[i + 1]))
    return row[-1]


def test_each_diff_is_a_shortest_one_and_applies(moorage, tmp_path):
    rng, pairs = random.Random(1), []
    for _ in range(300):
        old = rng.choices("abcd", k=rng.choice([0, 1, 5, 40]))
        new = list(old)
        for _ in range(rng.randrange(5)):
            at = rng.randint(0, len(new))
            new[at : at + rng.randrange(4)] = rng.choices("abcde", k=rng.randrange(3))
        pairs.append((old, new))
    texts = [["".join(line + "\n" for line in side) for side in pair] for pair in pairs]
    say(moorage, tmp_path, [edit(str(n), *pair) for n, pair in enumerate(texts)])
    for (old, new), patch in zip(pairs, patches(moorage), strict=True):
        assert apply(patch, old) == new
        assert sum(line[0] in "+-" for line in patch) == fewest_edits(old, new)


def test_a_diff_past_a_limit_says_so(moorage, tmp_path):
    say(moorage, tmp_path, [edit("1", "a\n" * 900, "b\n" * 900), edit("2", "", "x" * (3 << 20))])
    rewritten, huge = patches(moorage)
    assert "Too many changes" in rewritten[0]
    assert apply(rewritten[1:], ["a"] * 900) == ["b"] * 900
    assert huge == ["\\ Too large to compare: 0 bytes became 3145728."]


def test_the_file_is_private_and_a_failure_names_its_cause(moorage, tmp_path):
    say(moorage, tmp_path, [])
    page = tmp_path / "page.html"
    moorage.run("inspect", "s", "-o", page)
    assert page.stat().st_mode & 0o077 == 0
    assert b"nobody" in moorage.run("inspect", "nobody", "-o", page, status=1).stderr
    assert page.read_bytes() == moorage.run("inspect", "s").stdout
    assert b"No space left" in moorage.run("inspect", "s", "-o", "/dev/full", status=1).stderr


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


def show(moorage, browser, tmp_path, session="s"):
    page = tmp_path / "page.html"
    moorage.run("inspect", session, "-o", page)
    browser.events.clear()
    browser.open(page.as_uri())
    return page


@pytest.mark.slow
def test_hostile_text_stays_text(moorage, browser, tmp_path):
    block = {"type": "text", "text": HOSTILE + "\0\x1b\u202e" + "w" * 500}
    names = {"title": HOSTILE, "kind": HOSTILE, "rawInput": {HOSTILE: HOSTILE}}
    updates = [
        {"sessionUpdate": "agent_message_chunk", "content": block},
        {"sessionUpdate": "agent_thought_chunk", "content": block},
        {"sessionUpdate": "plan", "entries": [{"content": HOSTILE}]},
        edit(HOSTILE, "same\nold\0er\n", f"same\n{HOSTILE}\n", HOSTILE, rawOutput=HOSTILE, **names),
    ]
    then = "ask <b>may I; raw <u>junk; cost 0.25; stderr <s>oops; crash 3"
    say(moorage, tmp_path, updates, then, session=HOSTILE, status=1)
    page = show(moorage, browser, tmp_path, HOSTILE)

    assert browser.each("script, img, u, s, [onerror], [src], [style]") == []
    assert browser.each("title") == [f"{HOSTILE} · Moorage"]
    assert browser.each(".reply")[0] == HOSTILE + "␀␛\ufffd" + "w" * 500
    assert browser.each(".tool code") == [HOSTILE, "<b>may I"]
    assert browser.each(".tool pre")[0] == f"{HOSTILE}: {HOSTILE}\n"
    assert browser.each(".patch del, .patch ins") == ["-old␀er\n", f"+{HOSTILE}\n"]
    assert re.fullmatch(r"permissionallowedwaited .*s<b>may I", browser.each(".wait")[0])
    assert "<s>oops" in browser.each(".error pre")[0]
    assert browser.each(".totals dd")[-1] == "0.2500 USD"
    assert browser.each(".timeline a", "hash.slice(1)") == browser.each("[id]", "id")

    backgrounds = set()
    for width, scheme in [(320, "light"), (1200, "dark")]:
        browser.emulate(width, scheme)
        assert browser.value("document.documentElement.scrollWidth") <= width
        backgrounds.add(browser.value("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    requests = [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")]
    assert requests == [page.as_uri()]
    assert browser.seen("Log.entryAdded") == []

    # Even markup that did get in could not run.
    page.write_text(page.read_text().replace("<main>", "<script>window.ran = 1</script><main>"))
    browser.open("about:blank")
    browser.open(page.as_uri())
    assert browser.each("script") and browser.value("window.ran") is None


@pytest.mark.slow
def test_a_huge_session_gives_a_small_page_that_says_what_it_cut(moorage, browser, tmp_path):
    done = {"sessionUpdate": "tool_call", "title": "step", "status": "completed"}
    calls = ({**done, "toolCallId": str(n)} for n in range(100_000))
    say(moorage, tmp_path, calls, "big 20000000")
    assert show(moorage, browser, tmp_path).stat().st_size < 2 << 20
    items, rows, message = browser.each(".cut")
    assert items.startswith("The first 98,002 items")
    assert rows == "1,959 more rows were cut from the timeline."
    assert message == f"{20_000_000 - 65536:,} more bytes were cut."
    assert browser.each(".totals dd")[1] == "100,000 (0 failed)"
    assert browser.each(".prompt .text")[0].endswith("big 20000000")
