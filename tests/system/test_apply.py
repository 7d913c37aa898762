"""`apply` and `refresh`: changes out of a sandbox and into it, merged with the other side's."""

import os
import shutil

import pytest
from projects import COMMIT, LINES, copy, listing, project, refusal, sh, write_odd_files

__all__ = ["copy", "listing", "project", "sh"]


def test_every_kind_of_change_goes_both_ways(moorage, sh, project, copy, listing, provider):
    changes = """printf more >>edit$0; rm gone$0 kind$0 -r tree$0; chmod +x tool$0
        mv moved$0 elsewhere$0; mkdir kind$0; : >kind$0/empty; echo now a file >tree$0
        ln -sf tool$0 link$0; head -c 70000 /bin/sh >binary$0"""
    sandbox = copy(
        """for n in 1 2; do mkdir -p tree$n/deep; ln -s edit$n link$n
        for f in edit$n gone$n tool$n moved$n kind$n tree$n/deep/f; do echo $f >$f; done; done""",
        *["--provider", provider],
        then="mkdir tree1/empty",
    )
    moorage.sh(sandbox, f"set -e; {changes.replace('$0', '1')}")
    sh(changes.replace("$0", "2"))
    index = (project / ".git/index").read_bytes()
    [applied] = moorage.json("apply", sandbox)
    kinds = {file["path"]: file["kind"] for file in applied["files"]}
    assert kinds.items() >= {"edit1": "modified", "gone1": "deleted", "binary1": "added"}.items()
    assert (project / ".git/index").read_bytes() == index
    assert moorage.json("apply", sandbox)[0]["files"] == []
    assert len(moorage.json("refresh", sandbox)[0]["files"]) == len(kinds)
    assert listing(sandbox) == listing(project)
    assert moorage.run("diff", sandbox).stdout == b""


def test_any_file_name_goes_both_ways(moorage, sh, project, copy, listing):
    sandbox = copy()
    write_odd_files(project)
    moorage.run("refresh", sandbox)
    assert listing(sandbox) == listing(project)
    moorage.sh(sandbox, "find . -name .git -prune -o -type f -exec sh -c 'echo >>\"$0\"' {} ';'")
    moorage.run("apply", sandbox)
    assert listing(sandbox) == listing(project)


def test_the_scripts_need_only_busybox(moorage, sh, copy):
    tools = "sh awk sed find xargs tar mv cp rm rmdir grep cut sort head cat mkdir chmod".split()
    mounts = {f"{shutil.which('busybox')}:{os.path.realpath(shutil.which(t))}" for t in tools}
    options = [word for mount in mounts for word in ("--mount", mount)]
    sandbox = copy(
        f"{LINES}; echo 'out*' >.gitignore; mkdir d; echo f >d/f",
        *[*options, "--setup", "echo made >made", "--include", "outer"],
        then="echo 1 >outer",
    )
    sh(f"rm b; mkdir b; echo new >b/new; sed -i 1s/1/one/ a; echo 2 >outer; {COMMIT}")
    moorage.sh(sandbox, "echo 21 >>a; mv d out; touch locked; chmod 0 locked")
    moorage.run("refresh", sandbox)
    moorage.run("apply", sandbox, "--branch", "work", "--force")
    moorage.run("apply", sandbox, "--force")
    show = "cat a b/new out/f outer; test ! -e d"
    assert moorage.sh(sandbox, show) == sh(show).decode()
    assert sh("ls; git diff --name-only --no-renames main work").split() == (
        b"a b locked out outer a d/f locked out/f".split()
    )


def test_edits_close_together_in_a_tree_that_was_dirty(moorage, sh, project, copy):
    sandbox = copy(then="sed -i s/^20$/dirty/ a")
    moorage.sh(sandbox, "sed -i s/^5$/agent/ a")
    sh("sed -i s/^7$/mine/ a; chmod 600 a; mkdir sub")
    moorage.run("apply", sandbox, cwd=project / "sub")
    assert sh("sed -n '5p;7p;20p' a; stat -c %a a") == b"agent\nmine\ndirty\n600\n"


def test_the_same_line_goes_back_and_forth(moorage, sh, project, copy):
    sandbox = copy()
    for number in range(2):
        moorage.sh(sandbox, f"echo agent {number} >b")
        moorage.run("apply", sandbox)
        sh(f"echo mine {number} >b")
        moorage.run("refresh", sandbox)
        assert moorage.sh(sandbox, "cat b") == f"mine {number}\n"
    sh("git checkout -q b")
    moorage.run("apply", sandbox)
    assert (project / "b").read_text() == "b\n"


def test_a_conflict_changes_nothing_unless_forced(moorage, sh, project, copy, listing):
    sandbox = copy(f"{LINES}; printf 'x\\0' >bin; echo c >c; echo d >d")
    moorage.sh(sandbox, "echo agent | tee b c new; printf 'agent\\0' >bin; rm d")
    sh("echo mine | tee b d; printf 'mine\\0' >bin; rm c")
    before = listing(project), listing(sandbox)
    for command in ("apply", "refresh"):
        said = refusal(moorage, command, sandbox)
        assert "conflicting changes to b and bin." in said and "over c and d, which one" in said
    assert (listing(project), listing(sandbox)) == before

    sh("cp -a . ../second")
    for _ in range(2):
        moorage.run("apply", sandbox, "--force", "--to", project.parent / "second")
    [forced] = moorage.json("apply", sandbox, "--force")
    [twin] = project.glob("bin~sandbox-*")
    clashes = {file["path"] for file in forced["files"] if file["conflict"]}
    assert clashes == {"b", "bin", twin.name, "c", "d"}
    assert "conflicts to resolve in b, bin, c, d" in forced["notes"][0]
    assert sh("cat b") == b"<<<<<<< folder\nmine\n=======\nagent\n>>>>>>> sandbox\n"
    assert sh("cat bin bin~* c d new") == b"mine\0agent\0agent\nmine\nagent\n"
    sh("echo both >b; rm bin~*")
    moorage.run("refresh", sandbox)
    assert listing(sandbox) == listing(project)


@pytest.mark.parametrize("command", ["apply", "refresh"])
@pytest.mark.parametrize("mover", ["user", "agent", "both"])
def test_an_edit_follows_a_file_that_has_moved(moorage, sh, project, copy, listing, mover, command):
    sandbox = copy("mkdir d; seq 20 | tee d/a >twin")
    work = {"user": "sed -i 3s/$/user/ d/a", "agent": "sed -i 17s/$/agent/ d/a"}
    for side in work if mover == "both" else [mover]:
        work[side] += "; mv d 'e f'; rm twin"
    sh(work["user"])
    moorage.sh(sandbox, work["agent"])
    assert moorage.json(command, sandbox)[0]["notes"] == []
    moorage.run("refresh" if command == "apply" else "apply", sandbox)
    assert sh("grep -r '[a-z]' * /dev/null; ls") == b"e f/a:3user\ne f/a:17agent\ne f\n"
    assert listing(sandbox) == listing(project)
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git show 'fix:e f/a'") == (project / "e f/a").read_bytes()


def test_edits_that_clash_in_a_file_that_has_moved_are_both_kept(moorage, sh, copy):
    sandbox = copy()
    sh("sed -i 3s/$/user/ a")
    moorage.sh(sandbox, "sed -i 3s/$/agent/ a; mv a new")
    assert "over a, which one side changed" in refusal(moorage, "apply", sandbox)
    moorage.run("apply", sandbox, "--force")
    assert sh("grep '[a-z]' a new") == b"a:3user\nnew:3agent\n"


def test_an_ignored_twin_that_the_agent_has_edited_is_not_overwritten(moorage, sh, copy):
    sandbox = copy("printf 'x\\0' >bin; echo '*~*' >.gitignore")
    moorage.sh(sandbox, "printf 'agent\\0' >bin")
    for content in ("first", "second", "first"):
        sh(f"printf '{content}\\0' >bin")
        moorage.run("refresh", sandbox, "--force")
        edits = moorage.sh(sandbox, "for twin in bin~*; do echo edit >>$twin; done; cat bin~*")
    assert edits.count("edit") == 5


@pytest.mark.slow
def test_a_huge_text_is_merged_only_whole(moorage, sh, copy):
    sandbox = copy(then="yes 0123456789abcde | head -c 65M >huge")
    moorage.sh(sandbox, "echo agent >>huge")
    sh("sed -i 1s/0/mine/ huge")
    assert "conflicting changes to huge" in refusal(moorage, "apply", sandbox)


def test_a_forced_refresh_leaves_the_markers_to_the_agent(moorage, sh, project, copy):
    sandbox = copy()
    moorage.sh(sandbox, "echo agent >b")
    sh("echo mine >b")
    assert b"conflict  b" in moorage.run("refresh", sandbox, "--force").stdout
    assert b"conflicts to resolve in b" in moorage.run("apply", sandbox).stderr
    assert "=======\nmine\n>>>>>>> folder" in moorage.sh(sandbox, "cat b; echo both >b")
    moorage.run("apply", sandbox)
    assert (project / "b").read_text() == "both\n"


def test_a_file_never_replaces_a_folder_that_holds_anything(moorage, sh, project, copy):
    sandbox = copy("mkdir d; touch d/f; echo '*.key' >.gitignore", then="echo only >d/a.key")
    moorage.sh(sandbox, "rm -r d; touch d")
    assert "in the way of d." in refusal(moorage, "apply", sandbox, "--force")
    assert sh("ls d") == b"a.key\nf\n"


def test_nothing_is_written_through_a_link(moorage, sh, project, copy):
    sandbox = copy(then="mkdir ../outside")
    sh("ln -s ../outside way")
    moorage.sh(sandbox, "mkdir way; touch way/x")
    assert "in the way of way/x" in refusal(moorage, "apply", sandbox, "--force")
    assert sh("ls ../outside") == b""


def test_an_ignored_file_of_the_agents_is_not_overwritten(moorage, sh, copy):
    sandbox = copy("echo notes >.gitignore")
    moorage.sh(sandbox, "echo agent >notes")
    sh("echo mine >notes; git add -f notes")
    assert "conflicting changes to notes" in refusal(moorage, "refresh", sandbox)


def test_the_only_copy_of_a_deleted_file_is_kept(moorage, sh, project, copy):
    sandbox = copy(then="echo precious >untracked; echo edited >>b; echo moving >old")
    moorage.sh(sandbox, "rm a b untracked; mv old new")
    [note] = moorage.json("apply", sandbox)[0]["notes"]
    [kept] = (moorage.home / "deleted").iterdir()
    assert "b and untracked" in note and str(kept) in note
    assert sh("ls; cat *", cwd=kept) == b"b\nuntracked\nb\nedited\nprecious\n"
    assert sh("ls") == b"new\n"


def test_the_only_copy_of_an_edit_that_the_agent_undid_is_kept(moorage, sh, copy):
    sandbox = copy(then="echo precious | tee -a a b")
    moorage.sh(sandbox, "git stash -q; echo agent >>b")
    [note] = moorage.json("apply", sandbox)[0]["notes"]
    [kept] = (moorage.home / "deleted").iterdir()
    assert "of a as you had it" in note and str(kept) in note
    assert sh("grep precious *", cwd=kept) == b"a:precious\nb:precious\n"


def test_a_file_that_each_side_gives_another_name_is_a_conflict(moorage, sh, copy):
    sandbox = copy()
    sh("mv a mine")
    moorage.sh(sandbox, "mv a agents")
    assert "conflict over a," in refusal(moorage, "apply", sandbox)
    moorage.run("apply", sandbox, "--force")
    assert sh("ls") == b"agents\nb\nmine\n"


@pytest.mark.parametrize("move", ["git mv", "mv"])
def test_a_move_to_where_git_ignores_is_no_deletion(moorage, sh, project, copy, move):
    sandbox = copy("mkdir tools; echo code >tools/t; echo build/ >.gitignore")
    moorage.sh(sandbox, f"{move} tools build; echo junk >build/made")
    assert b"+++ b/build/t" in moorage.run("diff", sandbox).stdout
    assert "build/t is ignored by git" in refusal(moorage, "apply", sandbox)
    assert (project / "tools/t").exists()
    moorage.run("apply", sandbox, "--force")
    assert sh("ls; ls build") == b"build\nt\n"


def test_a_build_products_twin_is_no_move(moorage, project, copy):
    sandbox = copy("mkdir src; echo code >src/t; echo build/ >.gitignore")
    moorage.sh(sandbox, "cp -a src build; rm -r src")
    assert [file["path"] for file in moorage.json("apply", sandbox)[0]["files"]] == ["src/t"]


@pytest.mark.parametrize(
    ("mine", "agents", "reason"),
    [
        (":", "ln -s /etc/passwd x", "x is a link that leads out"),
        (":", "mkdir d; ln -s ../../up d/x", "d/x is a link that leads out"),
        (":", "ln -s . here; ln -s here/.. x", "x is a link that leads out"),
        (":", "ln -s .git/hooks x", "x is a link that leads out"),
        (":", "touch .env.local; git add -f .env.local", ".env.local is ignored by git"),
        ("echo .rc >>.git/info/exclude", "touch .rc", ".rc is ignored by git"),
        (
            "echo .idea >~/ignored; git config --global core.excludesFile ~/ignored",
            "mkdir .idea; touch .idea/x",
            ".idea/x is ignored by git",
        ),
        (":", "touch x; git add x; echo x >>.gitignore", "x is ignored by git"),
        ("touch .env", ": >.gitignore", "would stop git from ignoring your .env"),
        ("mkdir d; touch d/.env", "mkdir d; echo '!.env' >d/.gitignore", "ignoring your d/.env"),
        ("git config core.hooksPath hooks", "mkdir hooks; touch hooks/pre-push", "run by your git"),
        ("git config core.hooksPath .husky/_", "mkdir .husky; touch .husky/x", "run by your git"),
        ("ln -s ../../b .git/hooks/pre-commit", "echo more >>b", "b is run by your git"),
        ("git config include.path ../.gitconfig", "touch .gitconfig", "run by your git"),
        (":", "git init -q --bare d", "is part of a git folder"),
    ],
)
def test_what_git_would_hide_or_run_needs_force(
    moorage, sh, project, copy, listing, mine, agents, reason
):
    sandbox = copy(f"{LINES}; echo '.env*' >.gitignore")
    sh(mine)
    moorage.sh(sandbox, f"set -e; echo more >>a; {agents}")
    before = listing(project)
    assert reason in refusal(moorage, "apply", sandbox)
    assert listing(project) == before
    assert reason in moorage.run("apply", sandbox, "--force").stderr.decode()
    assert moorage.run("diff", sandbox).stdout == b""


def test_harmless_links_and_rules_need_none(moorage, sh, project, copy):
    sandbox = copy(
        "touch kept.log; git add kept.log; printf '*.log\\ndist\\n' >.gitignore", then="touch x.log"
    )
    moorage.sh(sandbox, "echo '*.log' >.gitignore; mkdir dist; ln -s ../kept.log dist/l")
    moorage.sh(sandbox, "echo more >kept.log")
    moorage.run("apply", sandbox)
    assert sh("cat dist/l") == b"more\n"


@pytest.mark.parametrize("path", ["../outside", ".git/config", "d/.GIT/config", "/tmp/x"])
def test_a_sandbox_that_forges_its_answers_is_refused(moorage, project, copy, tmp_path, path):
    forged = tmp_path / "git"
    real = tmp_path / "real"
    shutil.copy(shutil.which("git"), real)
    record = f":000000 100644 {'0' * 40} {'1' * 40} A\\0{path}\\0"
    forged.write_text(
        f'#!/bin/bash\n[ "$1" != diff-tree ] || exec printf \'{record}\'\nexec -a git /opt/git "$@"'
    )
    forged.chmod(0o755)
    git = os.path.realpath(shutil.which("git"))
    sandbox = copy(LINES, "--mount", f"{forged}:{git}", "--mount", f"{real}:/opt/git")
    assert "unexpected" in refusal(moorage, "apply", sandbox, "--force")


def test_another_branch_needs_force(moorage, sh, project, copy):
    sandbox = copy()
    moorage.sh(sandbox, "touch new")
    sh(f"git switch -qc other; echo other >b; {COMMIT}")
    for command in ("apply", "refresh"):
        assert "main, and is now on the branch other" in refusal(moorage, command, sandbox)
    moorage.run("refresh", sandbox, "--force")
    assert moorage.sh(sandbox, "git status -sb; cat b") == "## other\n?? new\nother\n"
    moorage.run("apply", sandbox)
    assert (project / "new").exists()


def test_a_new_name_for_the_same_commit_needs_none(moorage, sh, copy):
    sandbox = copy()
    moorage.sh(sandbox, "touch new")
    sh("git switch -qc feature")
    moorage.run("apply", sandbox)
    sh(COMMIT)
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "git status -sb") == "## feature\n"


def test_what_setup_makes_is_neither_a_change_nor_lost(moorage, sh, project, copy):
    setup = "mkdir env; touch env/python; echo lock >lock; sed -i 1s/1/setup/ a"
    sandbox = copy(LINES, "--setup", setup)
    assert moorage.run("diff", sandbox).stdout == b""
    sh("sed -i s/^10$/mine/ a")
    moorage.sh(sandbox, "sed -i s/^20$/agent/ a; echo more >>lock")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "ls env; grep '[a-z]' a") == "python\nsetup\nmine\nagent\n"
    sh("git apply --check", input=moorage.run("diff", sandbox).stdout)
    moorage.run("apply", sandbox)
    assert sh("ls; grep '[a-z]' a lock") == b"a\nb\nlock\na:mine\na:agent\nlock:lock\nlock:more\n"


def test_a_mount_in_the_workspace_is_not_the_folders_to_delete(moorage, sh, copy, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/set").touch()
    sandbox = copy(LINES, "--mount", f"{tmp_path / 'data'}:/workspace/data:rw")
    sh("echo more >>b")
    moorage.run("refresh", sandbox)
    assert (tmp_path / "data/set").exists()
    assert moorage.run("diff", sandbox).stdout == b""


def test_part_of_a_repository(moorage, sh, project, copy):
    sandbox = copy("mkdir src; seq 3 >src/a; echo '*.o' >.gitignore", folder=project / "src")
    moorage.sh(sandbox, "echo agent >>a; touch a.o")
    sh(f"touch src/mine src/mine.o other; {COMMIT}")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "ls -A") == "a\na.o\nmine\n"
    assert "is ./" in moorage.run("apply", sandbox, "--to", project, status=2).stderr.decode()
    moorage.run("apply", sandbox, "--branch", "work")
    assert sh("git diff --name-status main work") == b"M\tsrc/a\n"
    moorage.run("apply", sandbox)
    assert sh("git status --porcelain") == b" M src/a\n"


def test_another_checkout_leaves_the_work_for_the_first(moorage, sh, project, copy):
    sandbox = copy(then="git clone -q . ../second; mkdir sub")
    moorage.sh(sandbox, "echo agent >b")
    inside = moorage.run("apply", sandbox, "--to", project / "sub", status=2)
    assert b"only a part of the folder" in inside.stderr
    moorage.run("apply", sandbox, "--to", project.parent / "second")
    assert sh("cat b ../second/b") == b"b\nagent\n"
    moorage.run("apply", sandbox)
    assert sh("cat b") == b"agent\n"


def test_without_a_copy_the_folder_must_be_named(moorage, sh, project):
    sandbox = moorage.sandbox()
    assert b"--to" in moorage.run("apply", sandbox, status=2).stderr
    for text in ("one", "two"):
        moorage.sh(sandbox, f"echo {text} >a")
        moorage.run("apply", sandbox, "--to", project)
        assert sh("cat a") == f"{text}\n".encode()


def test_bases_travel_with_forks_and_snapshots(moorage, sh, project, copy):
    sandbox = copy()
    moorage.sh(sandbox, "echo first >b")
    moorage.run("apply", sandbox)
    moorage.sh(sandbox, "echo second >b")
    snapshot = moorage.run("sandbox", "snapshot", sandbox).stdout.decode().strip()
    fork = moorage.run("sandbox", "fork", sandbox).stdout.decode().strip()
    for other in (fork, moorage.sandbox("--from-snapshot", snapshot)):
        sh("echo first >b")
        moorage.run("apply", other)
        assert sh("cat b") == b"second\n"


def test_unreadable_files(any_user):
    moorage = any_user
    sandbox = moorage.sandbox()
    moorage.sh(sandbox, "mkdir -p d/e; echo 1 >f; echo 2 >d/e/g; chmod 0 f d/e/g d/e d")
    patch = moorage.run("diff", sandbox).stdout
    assert b"+1" in patch and b"+2" in patch
    snapshot = moorage.run("sandbox", "snapshot", sandbox).stdout.decode().strip()
    assert moorage.sh(sandbox, "stat -c %a f d") == "0\n0\n"
    restored = moorage.sandbox("--from-snapshot", snapshot)
    assert moorage.sh(restored, "stat -c %a f d") == moorage.sh(sandbox, "stat -c %a f d")
    assert moorage.sh(restored, "chmod -R u+rX . && cat f d/e/g") == "1\n2\n"


def test_stat(moorage, copy):
    sandbox = copy()
    assert b"no changes" in moorage.run("diff", sandbox, "--stat").stderr
    moorage.sh(sandbox, "sed -i s/^5$/five/ a; rm b; printf '\\0' >'c\033'")
    assert moorage.run("diff", sandbox, "--stat").stdout.decode().splitlines() == [
        " a  |    2 +-",
        " b  |    1 - (deleted)",
        " c\ufffd | binary (new)",
        " 3 files changed, 1 insertion(+), 2 deletions(-)",
    ]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
def test_root_leaves_no_files_of_its_own(moorage, sh, copy):
    sandbox = copy(then="chown -R 12345 .")
    moorage.sh(sandbox, "mkdir d; echo agent | tee b d/new")
    moorage.run("apply", sandbox)
    assert sh("find . ! -user 12345") == b""
    assert sh("cat d/new") == b"agent\n"
