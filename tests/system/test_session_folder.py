"""A session and the folder that it is a copy of, from one turn to the next."""

import os
import shutil
import signal

import pytest
from projects import COMMIT, project, refusal, sh, turn

__all__ = ["project", "sh"]


def test_a_new_turn_gets_the_edits_and_a_known_one_does_not(moorage, sh, project):
    sh(f"git init -q; echo old >a; {COMMIT}")
    assert turn(moorage, project, "sh cat a", "--copy", ".", "--turn", "1") == "old\n"
    sh("echo new >a")
    assert turn(moorage, project, "sh cat a", "--copy", ".", "--turn", "1") == "old\n"
    assert turn(moorage, project, "sh cat a && echo agent >a") == "old\n"
    failed = moorage.run("run", "--session", "s", "--copy", project, "say sent", status=1)
    assert b"conflicting changes to a" in failed.stderr
    assert b"say sent" not in moorage.run("events", "s").stdout
    assert turn(moorage, project, "sh echo old >a") == ""
    assert turn(moorage, project, "sh cat a", "--copy", ".") == "new\n"


@pytest.mark.parametrize("again", [["--copy", "."], []])
@pytest.mark.parametrize("second", ["patch", "apply"])
def test_a_second_turns_work_arrives_after_a_patch(moorage, sh, project, again, second):
    sh(f"git init -q; echo zero >a; {COMMIT}")
    turn(moorage, project, "sh echo one >a", "--copy", ".")
    sh("git apply", input=moorage.run("diff", "s").stdout)
    turn(moorage, project, "sh echo two >a", *again)
    if second == "patch":
        sh("git apply", input=moorage.run("diff", "s").stdout)
    else:
        moorage.run("apply", "s")
    assert sh("cat a") == b"two\n"


def test_a_turn_under_way(moorage, sh, project):
    sh("echo old >a")
    wait = "sh touch half && until [ -e go ]\ndo sleep 0.02\ndone && cat a"
    turn(moorage, project, wait, "--copy", ".", "--detach", "--turn", "1")
    moorage.sh("s", "until [ -e half ]; do sleep 0.02; done")
    assert b"has a turn under way" in moorage.run("diff", "s").stderr
    assert "has a turn under way" in refusal(moorage, "apply", "s")
    sh("echo new >a")
    assert "has a turn under way" in refusal(moorage, "refresh", "s")

    line = ["run", "--session", "s", "--copy", project, "sh cat a"]
    impatient, waiting = moorage.start(*line), moorage.start(*line)
    for host in (impatient, waiting):
        assert any(b"Waiting for the turn" in said for said in host.stderr)
    impatient.send_signal(signal.SIGINT)
    assert impatient.wait(60) == -signal.SIGINT
    moorage.sh("s", "touch go")
    assert b"new" in waiting.communicate(timeout=60)[0]
    assert moorage.json("attach", "s", "--turn", "1")[-1]["result"]["text"] == "old\n"
    assert moorage.run("diff", "s").stderr == b""


def test_an_agent_that_works_outside_the_workspace(moorage, project):
    turn(moorage, project, "sh touch edited", "--cwd", "/tmp")
    assert b"--workspace /tmp" in moorage.run("diff", "s", status=2).stderr
    assert "outside the workspace" in refusal(moorage, "rm", "s")


def test_without_git_only_a_turn_with_edits_is_refused(moorage, sh, project, tmp_path):
    sh("echo old >a; touch ../nothing")
    options = [
        "--copy",
        ".",
        "--mount",
        f"{tmp_path}/nothing:{os.path.realpath(shutil.which('git'))}",
    ]
    assert turn(moorage, project, "sh cat a", *options) == "old\n"
    assert turn(moorage, project, "sh cat a", *options) == "old\n"
    sh("echo new >a")
    failed = refusal(moorage, "run", "--session", "s", "--copy", project, "sh cat a")
    assert "edits: it needs git in the sandbox" in failed


def test_the_same_project_by_another_path_is_told_how_to_go_on(moorage, sh, project):
    sh(f"git init -q; mkdir sub; touch sub/a; {COMMIT}")
    turn(moorage, project, "sh true", "--copy", ".")
    line = ["run", "--session", "s", *moorage.scripted(), "sh true", "--copy"]
    assert f"go on with --copy '{project}'" in refusal(moorage, *line, project / "sub")
    moved = project.rename(project.parent / "moved")
    assert "`moorage apply --to`" in refusal(moorage, *line, moved)


def test_another_repository_in_the_same_place(moorage, sh, project):
    sh(f"git init -q; touch first; {COMMIT}")
    line = ["run", "--session", "s", "--turn", "1", "--copy", project, *moorage.scripted()]
    moorage.run(*line, "sh touch new")
    sh(f"rm -rf .git first; git init -q; touch second; {COMMIT}")
    assert "copied from another repository" in refusal(moorage, *line, "sh touch new")
    for command in ("apply", "refresh"):
        assert "is not the repository that was copied" in refusal(moorage, command, "s")


def test_a_project_that_has_moved(moorage, sh, project):
    sh(f"git init -q; echo old >a; {COMMIT}")
    turn(moorage, project, "sh touch new", "--copy", ".")
    moved = project.rename(project.parent / "moved")
    assert "apply --to" in refusal(moorage, "refresh", "s")
    moorage.run("apply", "s", "--to", moved)
    (moved / "a").write_text("mine\n")
    assert turn(moorage, moved, "sh cat a", "--copy", ".") == "mine\n"
    assert moorage.run("diff", "s").stdout == b""
