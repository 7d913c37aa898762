"""`apply --branch`, and repositories as they are: filters, encodings, work trees, submodules."""

import re
import shutil

import pytest
from projects import COMMIT, listing, project, refusal, sh

__all__ = ["listing", "project", "sh"]

START = f"git init -q -b main; echo a >a; echo b >b; {COMMIT}"


def test_commits_and_the_rest_become_a_branch(moorage, sh, project, listing):
    sh(START)
    sandbox = moorage.sandbox("--copy", project, "--setup", "touch made; echo setup >>b")
    moorage.sh(sandbox, "echo one >a; git commit -qm first a; echo two >new; chmod +x new")
    before = listing(project), (project / ".git/index").read_bytes()
    [made] = moorage.json("apply", sandbox, "--branch", "fix")
    assert (made["branch"], made["commits"]) == ("fix", 2)
    assert [file["path"] for file in made["files"]] == ["a", "new"]
    assert (listing(project), (project / ".git/index").read_bytes()) == before
    assert sh("git fsck; git log --format=%an:%s main..fix~; git diff --summary main fix") == (
        b"Ada:first\n create mode 100755 new\n"
    )
    assert b"+++ b/new" in moorage.run("diff", sandbox).stdout

    first = sh("git rev-parse fix")
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git rev-parse fix") == first
    moorage.sh(sandbox, "echo three >a")
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git rev-parse fix~; git show fix:a fix:new") == first + b"three\ntwo\n"
    moorage.sh(sandbox, "git add a new; git commit -q --amend -m whole")
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git log --format=%s main..fix") == b"whole\n"

    sh("git switch -q fix; echo mine >>new")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "git status -sb") == "## fix\n M b\n M new\n?? made\n"
    assert "is checked out in" in refusal(moorage, "apply", sandbox, "--branch", "fix")


@pytest.mark.parametrize(
    "take",
    [
        "git merge -q fix",
        "git merge -q --squash fix; git commit -qm all",
        "git cherry-pick --no-merges ..fix",
    ],
)
def test_a_branch_counts_as_applied_however_it_is_merged(moorage, sh, project, take):
    sh(START)
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "echo one >a; git commit -qam first; echo two >a; rm b")
    moorage.run("apply", sandbox, "--branch", "fix")
    sh(f"touch other; {COMMIT}")
    moorage.run("refresh", sandbox)
    assert b"+two" in moorage.run("diff", sandbox).stdout
    moorage.run("apply", sandbox, "--branch", "fix")
    sh(f"{take}; git branch -qD fix; echo mine >a")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "cat a") == "mine\n"
    assert moorage.run("diff", sandbox).stdout == b""


def test_the_users_untracked_files_stay_off_a_branch(moorage, sh, project):
    sh(f"{START}; touch private key staged; git add staged")
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "touch applied")
    moorage.run("apply", sandbox)
    sh("echo key >.git/info/exclude; touch later")
    moorage.run("refresh", sandbox)
    made = moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git diff --name-only main fix") == b"applied\nstaged\n"
    assert all(name in made.stderr for name in (b"private", b"key", b"later"))


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        ("echo agent >.env; git add -f .env", ".env is ignored by git"),
        (": >.gitignore", "ignoring your .env"),
        ("ln -s /etc out; git add out", "leads out"),
    ],
)
def test_a_branch_has_the_guards_of_a_merge(moorage, sh, project, work, reason):
    sh(f"echo .env >.gitignore; {START}; echo mine >.env")
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, f"git switch -qc w; {work}; git commit -qam w; git switch -q main")
    assert b"commits on w have never come out" in moorage.run("diff", sandbox).stderr
    assert reason in refusal(moorage, "apply", sandbox, "--branch", "fix")
    assert sh("git branch --list fix") == b""
    assert reason.encode() in moorage.run("apply", sandbox, "--branch", "fix", "--force").stderr


def test_a_branch_of_the_users_is_not_replaced(moorage, sh, project):
    sh(f"{START}; git branch mine")
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "touch new")
    assert "already a branch mine" in refusal(moorage, "apply", sandbox, "--branch", "mine")
    moorage.run("apply", sandbox, "--branch", "main", "--force", status=1)
    assert sh("git rev-list --all --count; git status --porcelain") == b"1\n"
    for name in ("a..b", "-f", "HEAD"):
        assert (
            b"does not allow" in moorage.run("apply", sandbox, f"--branch={name}", status=2).stderr
        )
    moorage.run("apply", sandbox, "--branch", "mine", "--force")
    assert sh("git diff --name-only main mine") == b"new\n"


def test_commits_on_a_branch_that_is_not_checked_out(moorage, sh, project):
    sh(f"{START}; git switch -qc old; touch old; {COMMIT}; git switch -q main")
    sandbox = moorage.sandbox("--copy", project)
    work = "git switch -qc $n; echo $n >a; git commit -qam $n; git switch -q main"
    moorage.sh(sandbox, f"n=work; {work}; echo loose >b")
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git log --format=%s main..fix~; git show fix:a fix:b") == b"work\nwork\nloose\n"

    moorage.sh(sandbox, f"git checkout -q b; n=other; {work}")
    assert "branches: other and work" in refusal(moorage, "apply", sandbox, "--branch", "which")
    assert b"also has commits on work" in moorage.run("apply", sandbox, "--branch", "other").stderr
    assert sh("git log --format=%s main..other") == b"other\n"


def test_the_users_commits_come_in_and_the_branch_builds_on_them(moorage, sh, project):
    sh(START)
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "echo one >a")
    moorage.run("apply", sandbox)
    sh("git commit -qam taken; echo mine >b")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "git log -1 --format=%s; git status -s") == "taken\n M b\n"
    moorage.sh(sandbox, "echo two >a")
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git rev-parse fix~") == sh("git rev-parse main")
    assert sh("git show fix:a fix:b") == b"two\nmine\n"


def test_the_users_commits_are_merged_with_the_agents(moorage, sh, project):
    sh(START)
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "echo one >a; git commit -qam own; echo loose >>a")
    sh("echo mine >b; git commit -qam mine")
    moorage.run("refresh", sandbox)
    shown = moorage.sh(sandbox, "git show -s --format=%s HEAD^1 HEAD^2; git status -s; cat a b")
    assert shown == "own\nmine\n M a\none\nloose\nmine\n"
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git diff --name-only main...fix") == b"a\n"


@pytest.mark.parametrize("agents", ["rm -rf .git", ":"])
@pytest.mark.parametrize("start", [START, "git init -q -b main; rm ~/.gitconfig"])
def test_a_branch_needs_no_history_and_no_name(moorage, sh, project, start, agents):
    sh(start)
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, f"echo new >new; {agents}")
    assert moorage.json("apply", sandbox, "--branch", "fix")[0]["commits"] == 1
    assert sh("git show fix:new") == b"new\n"


@pytest.mark.parametrize(
    ("rewrite", "history"),
    [
        ("git rm -q key; git commit -q --amend -m clean", b"agent\nclean\nchange\n"),
        ("git reset -q --hard HEAD~", b"agent\nchange\n"),
    ],
)
def test_a_commit_that_the_user_drops_does_not_come_back(moorage, sh, project, rewrite, history):
    sh(f"{START}; echo secret >key; echo mine >>a; git add -A; git commit -qm leak")
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "echo agent >>b; git commit -qam agent")
    sh(rewrite)
    assert "`moorage refresh` moves" in refusal(moorage, "apply", sandbox, "--branch", "fix")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "git status -sb") == "## main\n"
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git log --format=%s fix") == history
    assert sh("git fsck --no-dangling; git diff --name-only main fix") == b"b\n"


def test_the_commit_of_what_is_not_committed_names_its_files(moorage, sh, project):
    sh(START)
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "mkdir d; echo one | tee a d/new")
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git log -1 --format=%s fix") == b"Update a and new\n"
    assert [file["added_lines"] for file in moorage.json("diff", sandbox)] == [1, 1]
    moorage.run("apply", sandbox, "--message=Mine", status=2)
    moorage.run("apply", sandbox, "--message=-m $(Mine)", "--branch", "named")
    assert sh("git log -1 --format=%s named") == b"-m $(Mine)\n"


def test_a_filtered_file_that_the_user_commits_comes_in(moorage, sh, project):
    sh("git init -q -b main; git config filter.rot.clean 'tr a-z b-za'")
    sh(f"git config filter.rot.smudge 'tr b-za a-z'; echo 'x filter=rot' >.gitattributes; {START}")
    sh(f"echo one >x; {COMMIT}")
    sandbox = moorage.sandbox("--copy", project)
    sh(f"echo two >>x; {COMMIT}")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "git status -s; cat x; git rev-list --count HEAD") == "one\ntwo\n3\n"


def test_a_submodule_that_the_user_updates_is_followed(moorage, sh, project):
    git = "git -c protocol.file.allow=always"
    sh(f"git init -q ../lib; cd ../lib; seq 9 >code; {COMMIT}")
    sh(f"{START}; {git} submodule -q add ../lib; {COMMIT}")
    sandbox = moorage.sandbox("--copy", project)
    for _ in range(2):
        sh(f"(cd ../lib; echo more >>code; {COMMIT}); {git} submodule -q update --remote; {COMMIT}")
        moorage.run("refresh", sandbox)
        assert moorage.sh(sandbox, "git status -s") == ""
    moorage.sh(sandbox, "echo agent >>a; git commit -qam work")
    assert moorage.json("apply", sandbox, "--branch", "fix")[0]["notes"] == []
    assert sh("git diff --name-only main fix") == b"a\n"


def test_an_ignored_file_in_any_of_the_commits_needs_force(moorage, sh, project):
    sh(f"echo .env >.gitignore; {START}; echo secret >.env")
    sandbox = moorage.sandbox("--copy", project, "--include", ".env")
    moorage.sh(sandbox, "git add -f .env; git commit -qm in; git rm -q .env; git commit -qm out")
    assert ".env is in one of" in refusal(moorage, "apply", sandbox, "--branch", "fix")


def test_a_file_that_the_user_stops_tracking_is_not_left_staged(moorage, sh, project):
    sh(f"echo secret >key; {START}")
    sandbox = moorage.sandbox("--copy", project)
    sh(f"git rm -q --cached key; echo key >.gitignore; {COMMIT} --amend")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "git status -s") == ""


@pytest.mark.parametrize("tweak", [":", "echo mine >a"])
def test_the_agents_commit_gives_way_to_the_users_of_the_same_work(moorage, sh, project, tweak):
    sh(START)
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "echo agent >a; git commit -qam agent")
    moorage.run("apply", sandbox)
    sh(f"{tweak}; git commit -qam mine")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "git status -s; git log --format=%s") == "mine\nchange\n"


def test_a_refresh_says_when_the_agents_branch_cannot_follow(moorage, sh, project):
    sh(START)
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "git switch -q --orphan own; git checkout -q main .; git commit -qm own")
    sh(f"touch new; {COMMIT}")
    assert b"could not follow" in moorage.run("refresh", sandbox).stderr


@pytest.mark.parametrize(
    ("clone", "update"),
    [
        ("", "git pull -q"),
        ("--filter=blob:none", "git pull -q"),
        ("--depth 1", "git fetch -q --tags --depth 1; git reset -q --hard origin/main"),
    ],
)
def test_a_pull_comes_in_with_its_remote_branch_and_tags(moorage, sh, project, clone, update):
    sh(f"mkdir ../hub; cd ../hub; {START}; git config uploadpack.allowFilter true")
    sh(f"git clone -q {clone} file://{project.parent}/hub .")
    sandbox = moorage.sandbox("--copy", project)
    sh(f"cd ../hub; echo 1 >a; {COMMIT}; echo 2 >a; {COMMIT}; git tag -am v2 v2")
    sh(update)
    moorage.run("refresh", sandbox)
    shown = moorage.sh(sandbox, "git status -sb; git describe; git fsck --no-dangling; touch new")
    assert shown == "## main...origin/main\nv2\n"
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git diff --name-only main fix") == b"new\n"


def test_a_sparse_checkout_that_moves(moorage, sh, project):
    sh(f"mkdir one two; touch one/f two/f; {START}; git sparse-checkout set one")
    sandbox = moorage.sandbox("--copy", project)
    sh("git sparse-checkout set two")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "echo agent >two/f; git status -s") == " M two/f\n"
    moorage.sh(sandbox, "git commit -qam agent")
    sh("echo mine >a; git commit -qam mine")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "git status -s; git log -1 --format=%s HEAD^2") == "mine\n"
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git diff --name-only main fix") == b"two/f\n"


def test_a_submodule_that_the_user_adds_and_then_puts_away(moorage, sh, project):
    sh(f"git init -q ../lib; cd ../lib; seq 9 >code; {COMMIT}")
    sh(START)
    sandbox, late = (moorage.sandbox("--copy", project) for _ in range(2))
    sh(f"git -c protocol.file.allow=always submodule -q add ../lib; {COMMIT}")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "git status -s; cd lib; git ls-files; git status -s") == "code\n"
    sh("git submodule -q deinit lib")
    moorage.run("refresh", late)
    assert moorage.sh(late, "git status -s") == ""


def test_removal_waits_for_work_in_another_work_tree(moorage, sh, project):
    sh(START)
    line = ["run", "--session", "s", "--copy", project, *moorage.scripted()]
    moorage.run(*line, "sh git worktree add -q /tmp/w -b w && echo work >>/tmp/w/a")
    assert "/tmp/w" in refusal(moorage, "rm", "s")
    moorage.sh("s", "git -C /tmp/w commit -qam work")
    moorage.run("apply", "s", "--branch", "w")
    moorage.run("rm", "s")


def test_a_linked_work_tree(moorage, sh, project):
    sh(f"{START}; git worktree add -q ../linked")
    linked = project.parent / "linked"
    sandbox = moorage.sandbox("--copy", linked)
    moorage.sh(sandbox, "echo one >a; git commit -qam one")
    sh("echo mine >b", cwd=linked)
    for command in (["refresh"], ["apply"], ["apply", "--branch", "fix"]):
        moorage.run(*command, sandbox)
    assert sh("cat a ../linked/a; git show fix:a fix:b") == b"a\none\none\nmine\n"


def test_a_submodule(moorage, sh, project):
    sh(f"git init -q ../lib; cd ../lib; seq 9 >code; touch x.log; echo o >.gitignore; {COMMIT}")
    sh(f"{START}; git -c protocol.file.allow=always submodule -q add ../lib")
    sh(f"echo '*.log' >.gitignore; {COMMIT}")
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "echo agent | tee -a a lib/code lib/x.log")
    sh("sed -i 1s/1/mine/ lib/code; touch lib/o")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "ls lib; head -1 lib/code") == "code\nx.log\nmine\n"
    assert "in a submodule" in refusal(moorage, "apply", sandbox, "--branch", "fix")
    moorage.run("apply", sandbox, "--branch", "fix", "--force")
    assert sh("git diff --name-only main fix") == b"a\n"
    moorage.run("apply", sandbox)
    assert sh("grep '[a-z]' lib/code; cat lib/x.log") == b"mine\nagent\nagent\n"


def needs(program):
    reason = f"{program} is not installed"
    return [pytest.mark.slow, pytest.mark.skipif(not shutil.which(program), reason=reason)]


@pytest.mark.parametrize(
    ("setup", "name", "stored"),
    [
        (
            "for way in clean smudge; do git config filter.rot.$way 'tr a-z n-za-m'; done",
            "rot",
            b"ntrag",
        ),
        pytest.param("git lfs install", "lfs", b"version https://", marks=needs("git-lfs")),
        pytest.param("git-crypt init", "git-crypt", b"\0GITCRYPT", marks=needs("git-crypt")),
    ],
    ids=["plain", "lfs", "git-crypt"],
)
def test_filters(moorage, sh, project, setup, name, stored):
    sh(f"{START}; {setup}; echo '*.dat filter={name} diff={name} -text' >.gitattributes")
    sh(f"echo one >one.dat; echo two >two.dat; {COMMIT}")
    sandbox = moorage.sandbox("--copy", project)
    assert moorage.sh(sandbox, "git status --porcelain") == ""
    stash = "echo more >>a; git stash -q; cat one.dat; git stash pop -q"
    assert moorage.sh(sandbox, stash) == "one\n"
    sh(f"echo three >three.dat; {COMMIT}")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "git status --porcelain; cat three.dat") == " M a\nthree\n"

    moorage.sh(sandbox, "echo agent >one.dat; echo agent >new.dat; git commit -qam mine")
    assert moorage.sh(sandbox, "git show --format= --name-only") == "a\n"
    added = moorage.run("exec", sandbox, "--", "git", "add", "new.dat", status=128)
    assert b"new.dat is stored through a filter" in added.stderr
    moorage.run("apply", sandbox, "--branch", "fix")
    for file in ("one.dat", "new.dat"):
        assert sh(f"git cat-file blob fix:{file}").startswith(stored)
        assert sh(f"git cat-file --filters fix:{file}") == b"agent\n"
    moorage.run("apply", sandbox)
    assert sh("cat one.dat two.dat new.dat") == b"agent\ntwo\nagent\n"

    moorage.sh(sandbox, "echo >.gitattributes; git add new.dat; git commit -qm raw")
    failed = refusal(moorage, "apply", sandbox, "--branch", "raw", "--force")
    assert "committed new.dat without your filter" in failed


def test_encodings_and_line_endings(moorage, sh, project):
    wide = "iconv -t UTF-16"
    sh(
        rf"""{START}; printf 'wide working-tree-encoding=UTF-16\ndos eol=crlf\n' >.gitattributes
        echo one | {wide} >wide; seq 9 | sed 's/$/\r/' >dos; {COMMIT}"""
    )
    sandbox = moorage.sandbox("--copy", project)
    assert moorage.sh(sandbox, "git status --porcelain") == ""
    moorage.sh(sandbox, rf"echo two | {wide} >wide; printf 'agent\r\n' >>dos")
    sh("sed -i 1s/1/mine/ dos")
    moorage.run("apply", sandbox, "--branch", "fix")
    assert sh("git cat-file blob fix:wide; git cat-file blob fix:dos | tail -1") == b"two\nagent\n"
    moorage.run("apply", sandbox)
    assert sh("iconv -f UTF-16 wide; grep '[a-z]' dos") == b"two\nmine\r\nagent\r\n"


@pytest.mark.parametrize(
    ("work", "lost", "remedy"),
    [
        ("git switch -qc w; git commit -qam w; git switch -q main", "commits on w", "--branch=w"),
        ("git commit -qam w", "changes to a", "--json"),
        ("git commit -qam w; echo more >b", "changes to a and b", "--branch=w"),
        ("git stash -q", "stash", None),
        ("git commit -qam w; git push -q origin HEAD:w", None, None),
    ],
)
def test_removal_waits_for_commits_to_come_out(moorage, sh, project, work, lost, remedy):
    sh(f"{START}; git init -q --bare ../origin; git remote add origin ../origin")
    origin = f"{project.parent}/origin:/origin:rw"
    line = ["run", "--session", "s", "--copy", project, "--mount", origin, *moorage.scripted()]
    moorage.run(*line, "sh echo agent >a")
    moorage.sh("s", f"set -e; {work}")
    if lost:
        assert re.search(f"{lost} ha(ve|s) never come out", refusal(moorage, "rm", "s"))
    if remedy:
        moorage.run("apply", "s", remedy)
    moorage.run("rm", "s", *["--force"] * bool(lost and not remedy))
    assert moorage.json("sandbox", "ls") == []
