"""Manifest files and keys, as the command offers them."""

import json

import pytest

MANIFEST = {
    "env": {"WHO": "Zoë"},
    "uploads": [{"source": "data.txt", "path": "in/data.txt"}],
    "files": [{"path": "note", "content": "one\ntwo\n"}],
    "setup": ['echo "$WHO" >who'],
}


@pytest.fixture
def manifest(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "data.txt").write_text("data\n")
    (folder / "m.json").write_text(json.dumps(MANIFEST, indent=2))
    return folder / "m.json"


def test_a_file_reads_the_same_however_it_was_saved(moorage, manifest, provider):
    options = ("--provider", provider, "--key", "k", "--manifest")
    created = moorage.run("sandbox", "create", *options, manifest)
    sandbox = created.stdout.decode().strip()
    assert created.stderr.count(b"done in") == 3
    assert moorage.sh(sandbox, "cat in/data.txt note who") == "data\none\ntwo\nZoë\n"

    manifest.write_text(manifest.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert moorage.sandbox(*options, "m.json", cwd=manifest.parent) == sandbox


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"setpu": []}', b'unknown field "setpu"'),
        (b'{"files": [{"path": "a", "contents": ""}]}', b'files: item 0: unknown field "contents"'),
        (b'{"files": [{}]}', b"path"),
        (b'{"uploads": [{"source": "missing.txt", "path": "a"}]}', b"project/missing.txt"),
        (b'{"folders": ["../a"]}', b'"../a"'),
        ("{}".encode("utf-16"), b"UTF-8"),
        (b"", b"m.json"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(moorage, manifest, text, cause):
    manifest.write_bytes(text)
    refused = moorage.run("sandbox", "create", "--manifest", manifest, status=None)
    assert refused.returncode and cause in refused.stderr
    assert moorage.json("sandbox", "ls") == []


def test_racing_hosts_get_one_sandbox_for_each_tenant(moorage, manifest):
    line = ("sandbox", "create", "--key", "k", "--manifest", manifest, "--tenant")
    hosts = [moorage.start(*line, tenant) for tenant in "aabb"]
    a, same_a, b, same_b = (host.communicate()[0] for host in hosts)
    assert a == same_a != b == same_b
    assert len(moorage.json("sandbox", "ls")) == 2


def test_a_rerun_joins_its_session_whose_agent_has_the_secrets(moorage, manifest):
    line = ("run", *moorage.scripted(), "--session", "s", "--turn", "t", "--manifest", manifest)
    line += ("--secret", "KEPT", 'sh echo "${#KEPT}" >>ran')
    for _ in range(2):
        moorage.run(*line, env={"KEPT": "0123456789"})
    [sandbox] = moorage.json("sandbox", "ls")
    assert moorage.sh(sandbox["id"], "cat ran") == "10\n"
