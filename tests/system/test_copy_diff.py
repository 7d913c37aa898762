"""`--copy` and `diff`. Each patch is applied by git, and the result compared with the sandbox."""

import os
import shutil

import pytest
from projects import COMMIT, listing, project, sh, write_odd_files

__all__ = ["listing", "project", "sh"]


@pytest.fixture
def round_trip(moorage, sh, project, listing):
    """Copies a folder, changes the copy, and checks that the patch makes the same changes."""

    def run(changes, *options, folder=project):
        sandbox = moorage.sandbox("--copy", folder, *options)
        assert listing(sandbox) == listing(folder)
        assert moorage.run("diff", sandbox).stdout == b""
        moorage.sh(sandbox, f"set -e; {changes}")
        patch = moorage.run("diff", sandbox).stdout
        sh("git apply --whitespace=nowarn", cwd=folder, input=patch)
        assert listing(sandbox) == listing(folder)
        return sandbox

    return run


def files(moorage, sandbox):
    found = moorage.sh(sandbox, "find . -name .git -prune -o ! -type d -printf '%P\\n'")
    return sorted(found.splitlines())


def changed(moorage, sandbox):
    lines = moorage.run("diff", sandbox).stdout.decode().splitlines()
    return [line.rpartition(" b/")[2] for line in lines if line.startswith("diff ")]


def test_an_edit_that_keeps_size_and_mtime_counts_even_in_the_second_of_a_diff(moorage, project):
    sandbox = moorage.sandbox("--copy", project)
    for number in range(3):  # a new second may begin in the middle of one
        moorage.sh(sandbox, f"echo {number} >file; touch -d @1600000000 file")
        assert f"\n+{number}\n".encode() in moorage.run("diff", sandbox).stdout


def test_every_kind_of_change_applies(sh, round_trip, provider):
    sh(f"git init -q; for f in edit gone tool moved kind; do echo $f >$f; done; {COMMIT}")
    sh("echo dirty >>edit; echo untracked >extra; ln -s edit link")
    round_trip(
        """printf more >>edit; rm gone extra kind; chmod +x tool; mv moved elsewhere
        mkdir kind; : >kind/empty; ln -sf /etc/passwd link; head -c 70000 /bin/sh >binary""",
        "--provider",
        provider,
    )


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_any_file_name(moorage, project, round_trip, locale):
    moorage.env["LC_ALL"] = locale
    write_odd_files(project)
    round_trip("find . -type f -exec sh -c 'echo more >>\"$0\"' {} ';'")


def test_busybox_reads_the_archive(moorage, project, listing):
    write_odd_files(project)
    busybox = f"{shutil.which('busybox')}:{os.path.realpath(shutil.which('tar'))}"
    sandbox = moorage.sandbox("--copy", project, "--mount", busybox)
    assert "busybox" in moorage.sh(sandbox, "tar --version")
    assert listing(sandbox) == listing(project)


@pytest.mark.parametrize("start", ["git init -q", "mkdir .git", ":"])
def test_ignored_files_stay_out_of_the_copy_and_the_patch(moorage, sh, project, start):
    sh(f"{start}; printf '*.log\\r\\nout/\\r\\n' >.gitignore; mkdir out; touch a a.log out/a")
    os.mkfifo(project / "fifo")
    sandbox = moorage.sandbox("--copy", project)
    assert files(moorage, sandbox) == [".gitignore", "a"]
    moorage.sh(sandbox, "mkdir out; touch b b.log out/b")
    assert changed(moorage, sandbox) == ["b"]


def test_tracked_files_count_though_ignored_unless_deleted(moorage, sh, project):
    sh(f"git init -q; touch kept.log deleted; {COMMIT}; rm deleted")
    sh("echo '*.log' >.git/info/exclude")
    sandbox = moorage.sandbox("--copy", project)
    assert files(moorage, sandbox) == ["kept.log"]
    assert moorage.sh(sandbox, "git status --porcelain") == " D deleted\n"
    moorage.sh(sandbox, "echo more | tee kept.log new.log")
    assert changed(moorage, sandbox) == ["kept.log"]


def test_empty_folders_come_unless_ignored(moorage, sh, project):
    sh(
        "umask 022; git init -q; echo out >.gitignore; "
        "mkdir -p a/empty a/out/deep out; chmod 700 a/empty"
    )
    sandbox = moorage.sandbox("--copy", project)
    assert moorage.sh(sandbox, "find * -printf '%p %m\\n'") == "a 755\na/empty 700\n"


def test_links_are_never_followed(moorage, sh, project):
    sh(f"git init -q; mkdir folder; touch folder/file; {COMMIT}; mv folder ../outside")
    sh("ln -s ../outside folder; ln -s ../outside/file link")
    sandbox = moorage.sandbox("--copy", project)
    assert files(moorage, sandbox) == ["folder", "link"]
    assert moorage.sh(sandbox, "readlink folder link") == "../outside\n../outside/file\n"


def test_moorages_home_stays_out(moorage, project):
    (project / "a").touch()
    assert files(moorage, moorage.sandbox("--copy", project.parent)) == [".gitconfig", "project/a"]


def test_history_comes_without_hooks_or_credentials(moorage, sh, project):
    sh(
        f"""git init -q; touch a; {COMMIT}; git tag v1; git gc -q; touch b; {COMMIT}
        git remote add origin https://user:TOKEN@example.com/a.git
        git remote add other 'https://example.com/b.git?key=TOKEN'
        git config http.https://example.com/.extraheader 'Authorization: TOKEN'
        git config credential.helper '!echo TOKEN'
        git config user.name 'Ada "A" \\L'
        echo TOKEN | tee .git/hooks/pre-commit .git/FETCH_HEAD >>.git/logs/HEAD"""
    )
    sandbox = moorage.sandbox("--copy", project)
    assert moorage.sh(sandbox, "grep -rl TOKEN .; test ! -e .git/hooks") == ""
    assert moorage.sh(sandbox, "git remote get-url origin") == "https://example.com/a.git\n"
    moorage.sh(sandbox, f"set -e; git fsck; touch c; {COMMIT}")
    assert moorage.sh(sandbox, "git log --format=%an v1..") == 'Ada "A" \\L\nAda\n'


@pytest.mark.parametrize("then", [":", "git gc -q"])
def test_history_comes_without_stashes_or_what_was_taken_back(moorage, sh, project, then):
    sh(f"git init -q; echo .env >.gitignore; {COMMIT}; git tag -am one v1")
    sh("echo SECRET1 >.env; git stash -qa; echo SECRET2 >.env; git add -f .env; git reset -q")
    sh(f"echo SECRET3 >key; {COMMIT}; git reset -q --hard HEAD~")
    sh(f"echo staged >new; git add new; echo later >new; {then}")
    sandbox = moorage.sandbox("--copy", project)
    script = "git cat-file --batch-all-objects --batch | grep -ac SECRET; git fsck && git describe"
    assert moorage.sh(sandbox, f"{script}; git show :new") == "0\nv1\nstaged\n"


def test_an_agent_can_commit_where_the_user_has_no_name(moorage, sh, project):
    sh("git init -q; touch a; rm ~/.gitconfig")
    sandbox = moorage.sandbox("--copy", project)
    assert moorage.sh(sandbox, f"{COMMIT}; git log --format=%an") == "Agent\n"


@pytest.mark.parametrize(
    "checkout",
    [
        "git worktree add -q ../checkout",
        "git clone -q --shared . ../checkout",
        "git clone -q --depth 1 file://$PWD ../checkout",
        "git clone -q --separate-git-dir ../apart . ../checkout",
        "git clone -q . ../checkout; git -C ../checkout update-index --split-index",
    ],
)
def test_other_checkouts_stand_alone(moorage, sh, project, round_trip, checkout):
    sh(f"git init -q; echo a >a; {COMMIT}; echo b >b; {COMMIT}; {checkout}")
    changes = f"git fsck; git diff --exit-code HEAD; echo more >>a; {COMMIT}"
    sandbox = round_trip(changes, folder=project.parent / "checkout")
    assert moorage.sh(sandbox, "git rev-parse HEAD~") == sh("git rev-parse HEAD").decode()


def test_submodules_and_nested_repositories(moorage, sh, round_trip):
    sh(f"git init -q ../library; cd ../library; echo code >code; {COMMIT}")
    sh(
        f"""git init -q
        for name in used unused; do git -c protocol.file.allow=always submodule -q add \\
            ../library $name; done
        {COMMIT}; git submodule -q deinit unused; echo new >used/new
        git clone -q ../library vendor/nested; git init -q vendor/nested/deeper
        echo deep >vendor/nested/deeper/file"""
    )
    sandbox = round_trip("echo more | tee -a used/code vendor/nested/deeper/file")
    assert moorage.sh(sandbox, "git status --porcelain") == " M used\n?? vendor/\n"
    assert moorage.sh(sandbox, "git -C used log --format=%s") == "change\n"


def test_repositories_that_the_agent_makes(sh, round_trip):
    sh("echo file >was-file")
    round_trip(
        """rm was-file
        for folder in was-file 'new é' 'new é/inner'; do
            git init -q "$folder"; echo text >"$folder/file"
        done
        cd was-file; git add -A; git -c user.name=A -c user.email=a@b commit -qm first"""
    )


def test_part_of_a_repository(moorage, sh, project, round_trip):
    sh("git init -q; mkdir -p src/lib; echo a >src/lib/a; touch other")
    sh(f"printf '%s\\n' '*.log' /src/lib/out /new >.gitignore; {COMMIT}")
    sandbox = round_trip("test ! -e .git; echo more >>a", folder=project / "src/lib")
    moorage.sh(sandbox, "touch new new.log out")
    assert changed(moorage, sandbox) == ["src/lib/a", "src/lib/new"]
    sh("touch src/lib/old.log")
    assert files(moorage, moorage.sandbox("--copy", project / "src/lib")) == ["a"]


@pytest.mark.parametrize("rules", [b".env\r\n\r\nout/\r\n", b"\xef\xbb\xbf.env\n  \nout/  \n"])
def test_rules_above_a_part_count_however_they_were_saved(moorage, sh, project, rules):
    (project / ".gitignore").write_bytes(rules)
    sh("git init -q; mkdir part; touch part/a part/.env")
    sandbox = moorage.sandbox("--copy", project / "part")
    assert files(moorage, sandbox) == ["a"]
    moorage.sh(sandbox, "mkdir out; touch .env out/x new")
    assert changed(moorage, sandbox) == ["part/new"]


def test_a_folder_that_its_repository_ignores(sh, project, round_trip):
    sh("git init -q; echo scratch >.gitignore; mkdir -p scratch/try; echo a >scratch/try/a")
    round_trip("echo more >>a", folder=project / "scratch/try")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
def test_another_users_repository(moorage, sh, project):
    sh(f"git init -q; touch a; {COMMIT}; git config core.fsmonitor 'touch {project}/ran; :'")
    sh("chown -R 12345 .")
    sandbox = moorage.sandbox("--copy", project)
    assert moorage.sh(sandbox, "git log --format=%s; git status --porcelain") == "change\n"
    assert not (project / "ran").exists()


@pytest.mark.parametrize("then", [COMMIT, "rm -rf .git", "git config diff.noprefix true"])
def test_what_the_agent_does_with_git_makes_no_difference(sh, round_trip, then):
    sh(f"git init -q; echo a >a; {COMMIT}")
    round_trip(f"echo more >>a; echo b >b; git config --global color.ui always; {then}")


def test_attributes_make_no_difference(sh, round_trip):
    sh(
        r"""printf '* text=auto\nid ident\nwide working-tree-encoding=UTF-16\n' >.gitattributes
        printf 'one\r\ntwo\r\n' >dos; echo one >unix; echo '$Id: x $' >id; echo narrow >wide"""
    )
    round_trip(r"printf 'three\r\n' >>dos; printf 'one\r\n' >unix; echo more | tee -a id wide")


def test_without_a_copy_everything_is_new(moorage, sh, project, listing):
    sandbox = moorage.sandbox()
    assert moorage.run("diff", sandbox).stdout == b""
    moorage.sh(sandbox, "echo a >a")
    sh("git apply", input=moorage.run("diff", sandbox).stdout)
    assert listing(project) == listing(sandbox)


def test_diffs_at_once(moorage, sh, project):
    sh("seq 200 | xargs touch")
    sandbox = moorage.sandbox("--copy", project)
    moorage.sh(sandbox, "for f in *; do echo $f >$f; done")
    diffs = [moorage.start("diff", sandbox) for _ in range(4)]
    assert [diff.communicate()[0].count(b"diff --git") for diff in diffs] == [200] * 4


def test_a_sandbox_without_git_has_a_copy_but_no_diff(moorage, project, tmp_path):
    (project / "a").touch()
    (tmp_path / "nothing").touch()
    hide = f"{tmp_path / 'nothing'}:{os.path.realpath(shutil.which('git'))}"
    sandbox = moorage.sandbox("--copy", project, "--mount", hide)
    assert files(moorage, sandbox) == ["a"]
    assert b"needs git in the sandbox" in moorage.run("diff", sandbox, status=1).stderr


@pytest.mark.parametrize("name", ["missing", "file"])
def test_only_a_folder_can_be_copied(moorage, project, name):
    (project / "file").touch()
    failed = moorage.run("sandbox", "create", "--copy", project / name, status=None)
    assert failed.returncode != 0
    assert f"cannot copy the folder {project / name}".encode() in failed.stderr
    assert moorage.json("sandbox", "ls") == []
