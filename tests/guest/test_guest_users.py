import getpass
import os

import pytest
from guest import guest  # noqa: F401

ME = getpass.getuser()


def test_ones_own_user_needs_no_change(guest):
    said = guest.run("users/become", ME, "sh", "-c", 'echo "$PATH $KEPT"', env={"KEPT": "kept"})
    assert said.decode() == f"{guest.env['PATH']} kept\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="the tests are not run by root")
def test_root_becomes_another_user_with_its_variables(guest):
    show = 'echo "$USER $KEPT $(id -un)"'
    env = {"KEPT": "kept", "PATH": os.defpath}  # that user cannot reach the test's own folder
    assert guest.run("users/become", "nobody", "sh", "-c", show, env=env) == b"nobody kept nobody\n"


def test_a_user_is_tried(guest):
    assert guest.run("users/try", ME, "env") == b""
    assert guest.run("users/try", ME, "false") == b"refused\n"
    assert guest.run("users/try", "no-such-user", "env") == b"missing\n"


def test_accounts_are_looked_for_and_left_alone_if_they_are_there(guest):
    there = ["root", "", "", "root", "root", "root"]
    assert guest.run("users/accounts", "look", *there) == guest.run("users/accounts", "add", *there)
    assert guest.run("users/accounts", "look", *there, "nobody", "root") == b"missing\n"
    assert guest.run("users/accounts", "look", "", "no-such-group") == b"missing\n"
