"""Secrets stay out of what is stored, and masking them changes nothing else."""

import contextlib
import gzip
import json
import random
import re
import shlex
import subprocess
import zlib

import pytest
from conftest import wait_until
from pieces import stored_bytes, stored_files
from test_trace import OTLP, collecting

TOKEN = "sk-test-Zq7Lw9Xv2Rb8Nc4Yd6Hf3Jg5Kp1Mt0"
PASSWORD = 'pä"ss\\wörd\n-of-s'
SECRETS = {"TOKEN": TOKEN, "PASSWORD": PASSWORD}
AS_JSON = [json.dumps(PASSWORD, ensure_ascii=ascii)[1:-1] for ascii in (False, True)]
GIVEN = ["--secret", "TOKEN", "--secret", "PASSWORD"]
GATE = 'gate() { touch "at$1"; until [ -e "go$1" ]; do sleep 0.01; done; }'


def start(moorage, *options, env=SECRETS):
    """The session "s", whose commands can write lines of its journal to descriptor 3."""
    agent = moorage.scripted("--modes --resume 3>&1")
    moorage.run("run", "--session", "s", *agent, *options, "say hi", env=env)


def turn(moorage, *args, **options):
    return moorage.json("run", "--session", "s", *args, **options)[-1]["result"]


def update(kind, /, **members):
    params = {"update": {"sessionUpdate": kind, **members}}
    return json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params})


def chunk(stream, text):
    if stream == "output":
        meta = {"terminal_output_delta": {"data": text}}
        return update("tool_call_update", toolCallId="command", _meta=meta)
    return update(f"agent_{stream}_chunk", content={"type": "text", "text": text})


def prepare(moorage, *parts):
    """Gives a prompt that writes each list of lines, and waits at a gate between them."""
    script = [GATE]
    for number, lines in enumerate(parts):
        script += [f"printf '%s\\n' {shlex.join(lines)}", f"gate {number}"]
    moorage.run("exec", "s", "--", "sh", "-c", "cat >play", input="\n".join(script[:-1]).encode())
    return "sh sh play >&3"


def streams(moorage):
    joined = {"message": "", "thought": "", "output": ""}
    for event in moorage.json("events", "s"):
        said = event["message"].get("params", {}).get("update", {})
        for stream in ("message", "thought"):
            if said.get("sessionUpdate") == f"agent_{stream}_chunk":
                joined[stream] += said["content"]["text"]
        joined["output"] += said.get("_meta", {}).get("terminal_output_delta", {}).get("data", "")
    return joined


def stored(moorage):
    return b"".join(path.read_bytes() for path in moorage.home.glob("store.db*"))


def assert_no_part(text, size=8):
    text = text if isinstance(text, bytes) else str(text).encode()
    for secret in [*SECRETS.values(), *AS_JSON]:
        assert not [
            n for n in range(len(secret) - size + 1) if secret[n : n + size].encode() in text
        ]


def snapshot_files(moorage, box):
    id = moorage.run("sandbox", "snapshot", box).stdout.decode().strip()
    return id, stored_files(moorage, id)


def kill_a_host_at(moorage, gate):
    host = moorage.start("attach", "s")
    moorage.sh("s", f"until [ -e at{gate} ]; do sleep 0.01; done")
    moorage.run("history", "s")  # stores all that can be stored by now
    host.kill()
    host.wait()


@pytest.mark.parametrize("seed", range(4))
def test_secrets_cut_at_random_across_chunks_and_hosts(moorage, seed):
    chance = random.Random(seed)
    words = [TOKEN, PASSWORD, TOKEN[:5], "s", " and ", "p", "\n"]
    lines, wanted = [], {"message": "hi", "thought": "", "output": ""}
    for stream in [*wanted] * 2:
        hidden = [TOKEN, PASSWORD, chance.choice(AS_JSON)]
        text = "".join(chance.choices(words, k=6) + hidden) + "."
        wanted[stream] += re.sub("|".join(map(re.escape, hidden)), "[secret]", text)
        while text:
            size = chance.choice([0, 1, 1, 2, 3, 5, 8, 30])
            lines.append(chunk(stream, text[:size]))
            lines += [update("usage_update", used=1, size=2)] * (chance.random() < 0.1)
            text = text[size:]
    gates = sorted(chance.sample(range(1, len(lines)), 6))
    start(moorage, *GIVEN)
    parts = [lines[a:b] for a, b in zip([0, *gates], [*gates, None], strict=True)]
    leak = 'sh printenv TOKEN PASSWORD >"leak-$TOKEN"'
    moorage.abandon("--session", "s", f"{prepare(moorage, *parts)}; {leak}")
    for gate in range(len(gates)):
        kill_a_host_at(moorage, gate)
        assert all(wanted[name].startswith(text) for name, text in streams(moorage).items())
        moorage.sh("s", f"touch go{gate}")

    assert "hi" + moorage.json("attach", "s")[-1]["result"]["text"] == wanted["message"]
    assert streams(moorage) == wanted
    moorage.run("inspect", "s", "-o", moorage.home / "page.html")
    with collecting() as collector:
        moorage.run("trace", "s", "--with-content", env={f"{OTLP}ENDPOINT": collector.url})
    moorage.sh("s", "rm play")
    id, _ = snapshot_files(moorage, "s")
    for text, sign in [
        (stored(moorage), b"[secret]"),
        (moorage.run("history", "s").stdout, b"[secret]"),
        ((moorage.home / "page.html").read_bytes(), b"[secret]"),
        (collector.received[0].export.SerializeToString(), b"[secret]"),
        (stored_bytes(moorage, id), b"workspace/leak-***"),
    ]:
        assert sign in text
        assert_no_part(text)


@pytest.mark.parametrize(("cut", "shown"), [(3, "sk-[secret]"), (len(TOKEN) - 1, "[secret]")])
def test_a_request_inside_a_secret_neither_waits_nor_reveals_it(moorage, cut, shown):
    start(moorage, *GIVEN)
    ping = json.dumps({"jsonrpc": "2.0", "id": "ping", "method": "_ping"})
    first = [chunk("message", TOKEN[:cut]), ping]
    script = prepare(moorage, first, [chunk("message", letter) for letter in TOKEN[cut:]])
    moorage.abandon("--session", "s", script)
    kill_a_host_at(moorage, 0)
    assert b"Method not found" in moorage.run("events", "s", "--json").stdout
    moorage.sh("s", "touch go0")
    assert moorage.json("attach", "s")[-1]["result"]["text"] == shown


def test_text_that_only_begins_like_a_secret_arrives_whole(moorage):
    start(moorage, *GIVEN)
    assert turn(moorage, "say yes; tool a; say sk-; say tests")["text"] == "yessk-tests"
    assert turn(moorage, "say was; crash 1", status=1)["text"] == "was"
    moorage.abandon("--session", "s", "say its; hang")
    journals = moorage.home / "sandboxes"
    wait_until(lambda: any(b'"its"' in path.read_bytes() for path in journals.rglob("*.ndjson")))
    moorage.sh("s", "kill -9 -1", status=None)
    assert moorage.json("attach", "s", status=1)[-1]["result"]["text"] == "its"


WORDS = """content session update result method jsonrpc message execute pending allow_once end_turn
    optionId agent_message_chunk protocolVersion default selected completed
    params""".split()


def test_words_of_the_protocol_as_secrets(moorage):
    env = {f"WORD_{n}": word for n, word in enumerate(WORDS)}
    options = [part for name in env for part in ("--secret", name)]
    start(moorage, *options, "--mode", "default", "--rule", "execute=allow", env=env)
    result = turn(moorage, "say one; ask it; say the content")
    assert (result["text"], result["stop_reason"]) == ("one[yes]the [secret]", "end_turn")
    assert [(call["kind"], call["status"]) for call in result["tool_calls"]] == [
        ("execute", "completed")
    ]


def test_a_prompt_and_an_answer_are_never_rewritten(moorage):
    env = {"PGPASSWORD": "postgres", "TOKEN": TOKEN}
    start(moorage, "--secret", "PGPASSWORD", "--secret", "TOKEN", env=env)
    turn(moorage, "sh echo image: postgres:16 >file")
    assert moorage.sh("s", "cat file") == "image: postgres:16\n"

    refused = moorage.run("run", "--session", "s", f"say {TOKEN}", status=None)
    assert refused.returncode and b"TOKEN" in refused.stderr
    assert turn(moorage, "question Which?", status=None)["status"] == "waiting"
    answer = ["answer", "s", "allow", "--content"]
    assert b"TOKEN" in moorage.run(*answer, json.dumps({"answer": TOKEN}), status=None).stderr
    moorage.run(*answer, json.dumps({"answer": "postgres"}))
    assert b'"answer":"postgres"' in stored(moorage)
    assert_no_part(stored(moorage) + refused.stderr)


def test_a_sandboxs_replaced_secret_stays_masked(moorage):
    create = ["--key", "k", "--mount", moorage.scripted()[1], "--secret", "TOKEN"]
    box = moorage.sandbox(*create, env=SECRETS)
    moorage.sh(box, "printenv TOKEN >old")
    assert moorage.sandbox(*create, env={"TOKEN": "the-new-value"}) == box
    line = ["--sandbox", box, "--agent-command", "/opt/agent", "sh cat old && printenv TOKEN"]
    assert turn(moorage, *line)["text"] == "[secret]\n[secret]\n"


@pytest.fixture
def project(tmp_path):
    """Git's blocks are shorter than the big file, and so some end inside the word."""
    folder = tmp_path / "project"
    (folder / "postgres").mkdir(parents=True)
    (folder / "postgres" / "settings").write_text("postgresql://postgres@db\n")
    (folder / "big").write_text("postgres" * 50_000)
    (folder / "link").symlink_to("postgres/settings")
    subprocess.run(["git", "init", "-q", "-b", "postgres", folder], check=True)
    return folder


def test_a_snapshot_holds_no_secret_and_restores_every_byte(moorage, project):
    given = {"env": {"PGPASSWORD": "postgres"}}
    box = moorage.sandbox("--copy", project, "--secret", "PGPASSWORD", **given)
    moorage.sh(box, "echo more >>big; ln postgres/settings same; git add -A")
    survey = "find . -type f | sort | xargs sha256sum; readlink link; git fsck 2>&1"
    before, patch = moorage.sh(box, survey), moorage.run("diff", box).stdout
    id = moorage.run("sandbox", "snapshot", box).stdout.decode().strip()

    archive = moorage.home / "snapshots" / f"{id}.tar.gz"
    assert b"postgres" not in gzip.decompress(archive.read_bytes()) + stored_bytes(moorage, id)
    files = stored_files(moorage, id)
    big = [data for name, data in files.items() if "baseline/objects" in name and len(data) > 4e5]
    assert big and all(data.count(b"*") >= 400_000 for data in big)

    moorage.sh(box, "rm -r postgres; echo >big")
    moorage.run("sandbox", "revert", box, id)
    create = ["sandbox", "create", "--from-snapshot", id]
    for restored in (box, moorage.sandbox(*create[2:], "--secret", "PGPASSWORD", **given)):
        assert moorage.sh(restored, survey) == before
        assert moorage.run("diff", restored).stdout == patch

    other = moorage.sandbox("--secret", "PGPASSWORD", env={"PGPASSWORD": "rotated!"})
    moorage.sh(other, "touch mine")
    for line in (create, ["sandbox", "revert", other, id]):
        assert b"PGPASSWORD" in moorage.run(*line, status=None).stderr
    assert moorage.sh(other, "ls") == "mine\n"
    assert len(moorage.json("sandbox", "ls")) == 3

    without = moorage.sandbox(*create[2:], "--secret", "PGPASSWORD", env={"PGPASSWORD": ""})
    assert moorage.sh(without, "cat link") == "********ql://********@db\n"


@pytest.mark.parametrize("line", [["diff"], ["diff", "--stat"], ["apply"]])
def test_diff_and_apply_name_a_file_that_holds_a_secret(moorage, project, line):
    start(moorage, "--copy", project, *GIVEN)
    turn(moorage, "sh echo a >plain && head -c 99999 /dev/zero >data && printenv TOKEN >>data")
    said = moorage.run(*line, "s").stderr
    assert b"secret (TOKEN) is in data." in said


def test_a_branch_names_a_secret_that_is_only_in_its_history(moorage, project):
    subprocess.run(["git", "init", "-q", project], check=True)
    start(moorage, "--copy", project, *GIVEN)
    commit = "git add -A && git commit -qm more"
    turn(moorage, f"sh printenv TOKEN >data && {commit} && echo clean >data && {commit}")
    said = moorage.run("apply", "s", "--branch", "fix").stderr
    assert b"secret (TOKEN) is in the agent's commits" in said


def test_a_host_that_waits_on_a_held_chunk_can_still_cancel(moorage):
    start(moorage, *GIVEN)
    moorage.abandon("--session", "s", "say tests; sh touch said; hang")
    wait_until(lambda: "said" in moorage.sh("s", "ls"))
    moorage.run("cancel", "s")
    assert streams(moorage)["message"] == "hitests"


@pytest.mark.parametrize("ending", ["say bye", "crash 1"])
def test_a_sessions_replaced_secret_stays_masked_until_it_is_removed(moorage, ending):
    box = moorage.sandbox("--mount", moorage.scripted()[1])
    first = ["--sandbox", box, "--agent-command", "/opt/agent", *GIVEN]
    turn(moorage, *first, f"sh printenv TOKEN >old; {ending}", status=None, env=SECRETS)
    line = ["--secret", "TOKEN", "sh cat old && printenv TOKEN && rm old"]
    assert turn(moorage, *line, env={"TOKEN": "the-new-value"})["text"] == "[secret]\n[secret]\n"
    moorage.run("sessions", "rm", "s")
    assert not list((moorage.home / "sandboxes").glob("*/*/secrets/session-*"))


@pytest.mark.parametrize("holder", ["same", "fork"])
def test_a_sessions_secret_is_masked_wherever_its_files_are_read(moorage, holder):
    box = moorage.sandbox("--mount", moorage.scripted()[1])
    agent = ["--agent-command", "/opt/agent"]
    turn(moorage, "--sandbox", box, *agent, *GIVEN, "sh printenv TOKEN >old", env=SECRETS)
    turn(moorage, "--sandbox", box, "--secret", "TOKEN", "hi", env={"TOKEN": "the-new-value"})
    if holder == "fork":
        box = moorage.run("sandbox", "fork", box).stdout.decode().strip()
        held = [path.read_bytes() for path in moorage.home.glob(f"*/{box[-16:]}/*/secrets/*")]
        assert held and not any(b"the-new-value" in text for text in held)
    result = moorage.json("run", "--sandbox", box, *agent, "sh cat old")[-1]["result"]
    assert result["text"] == "[secret]\n"


IN_HISTORY = "git init -q && git add old && git -c user.name=a -c user.email=a commit -qm a"


@pytest.mark.parametrize(
    ("hide", "show"),
    [
        ("true", "cat old"),
        ("mv old /tmp", "cp /tmp/old . && cat old"),
        (f"{IN_HISTORY} && rm old", "git show HEAD:old"),
        ("mv old $TOKEN && : >$TOKEN", "ls"),
        ("ln -sf $TOKEN old", "readlink old"),
    ],
    ids=["the workspace", "/tmp", "a commit", "a name", "a link"],
)
def test_a_deleted_sessions_secret_stays_masked_if_a_file_holds_it(moorage, hide, show):
    box = moorage.sandbox("--mount", moorage.scripted()[1])
    agent = ["--sandbox", box, "--agent-command", "/opt/agent"]
    turn(moorage, *agent, *GIVEN, f"sh printenv TOKEN >old && {hide}", env=SECRETS)
    moorage.run("sessions", "rm", "s")
    held = b"".join(path.read_bytes() for path in moorage.home.glob("sandboxes/*/*/secrets/*"))
    assert b"TOKEN" in held and b"PASSWORD" not in held
    assert turn(moorage, *agent, f"sh {show} && printenv TOKEN")["text"] == "[secret]\n"
    assert_no_part(snapshot_files(moorage, box)[1].items())


def test_a_packed_secret_is_masked_in_forks_and_refused_by_a_snapshot(moorage):
    start(moorage, *GIVEN)
    turn(moorage, f"sh printenv TOKEN >old && {IN_HISTORY} && git gc -q && mv old gone && : >gone")
    assert (
        b"value of TOKEN is in a commit" in moorage.run("sandbox", "snapshot", "s", status=1).stderr
    )
    moorage.run("sandbox", "snapshot", "s", "--path", "gone")
    box = "s"
    for _ in range(2):
        box = moorage.run("sandbox", "fork", box).stdout.decode().strip()
    line = ["run", "--sandbox", box, "--agent-command", "/opt/agent", "sh git show HEAD:old"]
    assert moorage.json(*line)[-1]["result"]["text"] == "[secret]\n"


@pytest.mark.parametrize("is_repository", [False, True])
def test_a_copied_secret_that_was_never_committed_is_cut_out(moorage, tmp_path, is_repository):
    (folder := tmp_path / "project").mkdir()
    (folder / "settings").write_text(TOKEN)
    if is_repository:
        subprocess.run(["git", "init", "-q", folder], check=True)
    box = moorage.sandbox("--copy", folder, *GIVEN, env=SECRETS)
    assert_no_part(snapshot_files(moorage, box)[1].values())


def test_a_session_in_mid_turn_masks_the_secret_of_one_that_starts_later(moorage):
    box = moorage.sandbox("--mount", moorage.scripted()[1])
    agent = ["--sandbox", box, "--agent-command", "/opt/agent"]
    wait = "sh touch waits && until [ -e new ]\ndo sleep 0.01\ndone && cat new"
    first = moorage.start("run", *agent, wait)
    wait_until(lambda: moorage.sh(box, "ls"))
    turn(moorage, *agent, *GIVEN, "sh printenv TOKEN >draft && mv draft new", env=SECRETS)
    assert first.communicate(timeout=30)[0].startswith(b"[secret]\n")


@pytest.mark.parametrize(
    "init", ["git init -q .", "git init -q --bare store && export GIT_DIR=store"]
)
def test_a_secret_is_cut_out_of_any_repositorys_objects(moorage, init):
    box = moorage.sandbox(*GIVEN, env=SECRETS)
    store = "{ seq 99999; printenv TOKEN; } | git hash-object -w --stdin"
    object = moorage.sh(box, f"{init} && {store}").strip()
    read = f"{init} && git fsck --no-dangling && git cat-file -p {object} | tail -n 1"
    id, files = snapshot_files(moorage, box)
    [packed] = [data for name, data in files.items() if name.endswith(object[2:])]
    plain = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed[2:])
    assert plain.endswith(b"99999\n" + b"*" * len(TOKEN) + b"\n")
    restored = moorage.sandbox("--from-snapshot", id, *GIVEN, env=SECRETS)
    assert moorage.sh(restored, read) == f"{TOKEN}\n"


def test_each_line_of_a_key_is_masked_cut_out_and_restored(moorage, project):
    chance = random.Random(0)
    lines = [chance.randbytes(32).hex() for _ in range(50)]
    env = {"KEY": "\n".join(["-----BEGIN KEY-----", *lines, "-----END KEY-----"])}
    start(moorage, "--copy", project, "--secret", "KEY", env=env)
    said = turn(moorage, "sh printenv KEY | cat -n >key && git add key && head -2 key")["text"]
    assert said.split() == ["1", "-----BEGIN", "KEY-----", "2", "[secret]"]

    before = moorage.sh("s", "git show :key | cksum; cksum key")
    id, files = snapshot_files(moorage, "s")
    for data in files.values():
        with contextlib.suppress(zlib.error):
            data = zlib.decompressobj().decompress(data[:1000])
        assert lines[0].encode() not in data
    restored = moorage.sandbox("--from-snapshot", id, "--secret", "KEY", env=env)
    assert moorage.sh(restored, "git show :key | cksum; cksum key") == before


def tool_update(**members):
    return update("tool_call_update", toolCallId="a", **members)


def tool_text(text):
    return tool_update(content=[{"type": "content", "content": {"type": "text", "text": text}}])


@pytest.mark.parametrize(
    "lines",
    [
        [tool_text(TOKEN[at : at + 4]) for at in range(0, len(TOKEN), 4)],
        [tool_text(TOKEN[:-1]), tool_text(TOKEN)],
        [tool_update(rawOutput={"output": TOKEN[:-1]})],
    ],
    ids=["pieces", "growing", "raw"],
)
def test_a_secret_in_a_tools_unfinished_output(moorage, lines):
    start(moorage, *GIVEN)
    turn(moorage, prepare(moorage, lines))
    log = moorage.run("events", "s", "--json").stdout
    assert b"[secret]" in log and TOKEN[12:16].encode() not in log


def test_a_secret_that_a_tool_gives_as_a_number(moorage):
    start(moorage, "--secret", "PIN", env={"PIN": "8675309123"})
    turn(moorage, prepare(moorage, [tool_update(rawInput={"pin": 8675309123})]))
    assert b'{"pin":"[secret]"}' in stored(moorage) and b"8675309123" not in stored(moorage)


def test_the_start_of_a_word_that_is_a_secret_stays(moorage):
    start(moorage, "--secret", "MODE", env={"MODE": "development"})
    assert turn(moorage, "say into develop")["text"] == "into develop"


@pytest.mark.parametrize("option", ["--env", "--metadata", "--label"])
def test_an_option_that_is_stored_may_not_hold_a_secret(moorage, option):
    line = ["run", *moorage.scripted(), *GIVEN, option, f"K={TOKEN}", "say hi"]
    assert b"secret, TOKEN" in moorage.run(*line, env=SECRETS, status=None).stderr
    assert_no_part(stored(moorage))


def test_a_value_that_is_too_short_to_mask_is_named_once(moorage):
    line = ["run", *moorage.scripted(), "--secret", "PIN", "say hi"]
    assert moorage.run(*line, env={"PIN": "1234"}).stderr.count(b"PIN is too short") == 1


@pytest.mark.parametrize("form", AS_JSON)
def test_a_secret_written_as_json_is_masked_cut_out_and_restored(moorage, form):
    start(moorage, *GIVEN)
    text = f'{{"password": "{form}"}}'
    moorage.run("exec", "s", "--", "sh", "-c", "cat >c.json", input=text.encode())
    assert turn(moorage, "sh cat c.json")["text"] == '{"password": "[secret]"}'
    id, _ = snapshot_files(moorage, "s")
    assert_no_part(stored_bytes(moorage, id))
    restored = moorage.sandbox("--from-snapshot", id, *GIVEN, env=SECRETS)
    assert moorage.sh(restored, "cat c.json") == text


@pytest.mark.parametrize("line", [["diff", "--stat"], ["apply"]])
def test_diff_and_apply_note_a_secret_in_a_name(moorage, project, line):
    box = moorage.sandbox("--copy", project, *GIVEN, env=SECRETS)
    moorage.sh(box, 'echo a >"log-$TOKEN"')
    done = moorage.run(*line, box)
    assert b"secret (TOKEN) is in log-[secret]." in done.stdout + done.stderr
    assert_no_part(done.stdout + done.stderr)


COMMIT_AND_PACK = "git add -A && git -c user.name=a -c user.email=a commit -qm a && git gc -q"


def test_a_short_packed_secret_is_refused_unless_the_project_had_the_word(moorage, project):
    subprocess.run(["sh", "-ec", COMMIT_AND_PACK], cwd=project, check=True)
    env = {"PGPASSWORD": "postgres", "PIN": "hunter22"}
    box = moorage.sandbox("--copy", project, "--secret", "PGPASSWORD", "--secret", "PIN", env=env)
    moorage.run("sandbox", "snapshot", box)
    moorage.sh(box, f"echo more >>postgres/settings && {COMMIT_AND_PACK}")
    moorage.run("sandbox", "snapshot", box)
    moorage.sh(box, f"printenv PIN >pin && {COMMIT_AND_PACK}")
    assert (
        b"value of PIN is in a commit" in moorage.run("sandbox", "snapshot", box, status=1).stderr
    )


def test_a_lacking_secret_is_asked_for_in_a_way_that_can_be_followed(moorage):
    create = ["--key", "k", "--secret", "TOKEN"]
    box = moorage.sandbox(*create, env=SECRETS)
    moorage.sh(box, "printenv TOKEN >old")
    new = {"TOKEN": "the-new-value"}
    moorage.sandbox(*create, env=new)
    id, _ = snapshot_files(moorage, box)
    restore = ["sandbox", "create", "--from-snapshot", id, "--secret", "TOKEN"]
    assert b"replaced" in moorage.run(*restore, env=new, status=2).stderr
    said = moorage.run("sandbox", "revert", moorage.sandbox(), id, status=2).stderr
    assert b"--from-snapshot" in said


def test_a_keys_id_is_made_as_before_json_was_masked(moorage):
    """So a setup command with a secret's spelling in it is part of the key, as it was."""
    values = ['first"value', 'second"value']
    lines = [["--key", "k", "--secret", "K", "--setup", f": {json.dumps(v)}"] for v in values]
    first, second = (moorage.sandbox(*a, env={"K": v}) for a, v in zip(lines, values, strict=True))
    assert first != second
