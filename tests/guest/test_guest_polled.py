import shlex
import uuid

from command import wait_until
from guest import SCRIPTS, guest  # noqa: F401


def start(guest, folder, tree, text):
    given = f"token\ny\nset -- sh -c {shlex.quote(text)}\n".encode()
    line = [guest.folder, "/", folder, tree, SCRIPTS["mr_sh_polled_supervisor"]]
    return guest.attempt("polled/start", *line, input=given).returncode


def poll(guest, folder, offset=0):
    return guest.run("polled/poll", folder, "token", 5, 1000, 0, offset, 0, 0)


def test_a_command_is_fed_and_read_through_its_files(guest):
    folder = guest.folder / "process"
    assert start(guest, folder, uuid.uuid4().hex, "cat; printf e >&2; exit 7") == 0
    guest.run("polled/write", folder, "in.0", "", input=b"abc")
    guest.run("polled/write", folder, "in.1", "")
    wait_until(lambda: poll(guest, folder).startswith(b"n"))
    assert poll(guest, folder, 1) == b"nnbc\1token\2tokenne\1token\2token7\n"
    assert guest.run("polled/write", folder, "in.2", "") == b"closed"


def test_an_abandoned_command_leaves_nothing(guest):
    folder, tree = guest.folder / "process", uuid.uuid4().hex
    assert start(guest, folder, tree, "sleep 30") == 0
    assert poll(guest, folder).startswith(b"y")
    guest.run("polled/abandon", folder, tree, "y")
    assert "moorage: unavailable: the command's files" in guest.failure("polled/poll", folder)


def test_a_start_that_was_overtaken_starts_nothing(guest):
    folder, tree = guest.folder / "process", uuid.uuid4().hex
    guest.run("polled/abandon", folder, tree, "n")
    assert start(guest, folder, tree, "sleep 30") == 1 and not folder.exists()
