"""The scripts of cloud/, and those that belong to one provider."""

import base64
import subprocess
import time

import pytest
from guest import SCRIPTS, guest  # noqa: F401


@pytest.fixture
def calls(guest):
    guest.env["TMPDIR"] = str(guest.folder)
    return guest.folder / "moorage-calls-"


def start(guest, way, offset, end, encoding, text, **options):
    line = ["id", way, offset, end, 4, encoding, SCRIPTS["mr_sh_cloud_worker"], "sh", "-c", text]
    return guest.run("cloud/start", *line, **options)


def test_a_call_runs_once_and_its_result_comes_in_pages(guest, calls):
    assert guest.run("cloud/store", "id", "stdin", 0, 3, input=b"abc") == b"."
    text = "echo ran >>~/runs; cat; printf e >&2; exit 7"
    assert start(guest, "stdin", 3, 6, "raw", text, input=b"d") == b""
    for _ in range(2):
        assert start(guest, "stdin", 3, 6, "raw", text, input=b"def") == b"abcd."
    assert guest.run("cloud/page", "id", 4, 100, "raw") == b"efe\n1 7."
    assert (guest.folder / "runs").read_text() == "ran\n"
    assert guest.run("cloud/forget", "id") == b"." and not (calls / "id.out").exists()
    guest.run("cloud/clear")
    assert [file.name for file in calls.iterdir()] == ["id"]


def test_input_may_come_in_variables_which_the_command_does_not_see(guest, calls):
    env = {"MOORAGE_INPUT_0": "AP", "MOORAGE_INPUT_1": "8="}
    said = start(guest, "variables", 0, 2, "base64", "cat; echo x$MOORAGE_INPUT_0", env=env)
    assert said == base64.encodebytes(b"\0\xffx\n") + b"." and (calls / "id.done").exists()


def test_an_uploaded_file_serves_once(guest):
    file = guest.folder / "upload"
    file.write_text("echo text")
    assert guest.run("e2b/feed", file, "cat") == b"echo text" and not file.exists()
    file.write_text("echo text")
    assert guest.run("tangle/stored", file) == b"text\n"
    assert guest.attempt("tangle/stored", file).returncode == 75


def test_allowed_names_replace_the_earlier_ones(guest):
    hosts = guest.folder / "hosts"
    hosts.write_text("127.0.0.1 localhost\n")
    for name in ("a.test", "b.test"):
        guest.run("e2b/names", hosts, name)
    assert hosts.read_text() == "127.0.0.1 localhost\n192.0.2.1 b.test # moorage\n"


def test_a_container_ends_at_its_latest_expiry(guest):
    folder = guest.folder / "expiry"
    folder.mkdir()
    for name in ("999", "1000"):
        (folder / name).touch()
    guest.run("docker/expiring", folder)
    assert [file.name for file in folder.iterdir()] == ["1000"]


def test_a_pod_ends_only_some_seconds_after_its_expiry(guest):
    expires = guest.folder / "expires"
    expires.write_text(str(int(time.time())))
    text = f"sleep() {{ echo waited; echo 1 >{expires}; }}\n{SCRIPTS['mr_sh_kubernetes_expiring']}"
    line = [guest.shell, "-c", text, "sh", expires]
    assert subprocess.check_output(line, env=guest.env, timeout=10) == b"waited\n"
