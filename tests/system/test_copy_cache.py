"""A copy that starts from an earlier one must be what a fresh copy is."""

import json
import random
import time

import pytest
from engines.oci import layer
from projects import COMMIT, project, sh
from sample_images import image_of

__all__ = ["project", "sh"]

SURVEY = r"""
find . -mindepth 1 -name .git -prune -o -type d -printf '%m %p\n' -o -printf '%m %T@ %l %p\n' | sort
find . -name .git -prune -o -type f -exec cksum {} + | sort
git status --porcelain --branch; git ls-files --stage; git for-each-ref; git fsck 2>&1
git cat-file --batch-all-objects --batch-check; cat .git/config .git/info/exclude
cd /var/lib/moorage/baseline; cat tree origin checkout stamp known info/exclude
git --git-dir . archive "$(cat origin)" | tar -xO | cksum
git --git-dir . cat-file --batch-all-objects --batch | grep -a '^PRIVATE' | sort -u
"""
CHANGES = [
    "echo {n} >>a",
    "echo {n} >d/b; git add d/b",
    "echo PRIVATE{n} >untracked",
    "rm -f untracked",
    "echo PRIVATE{n} >hidden{n}",
    "echo 'hidden*' >.git/info/exclude",
    "rm -rf e; mkdir -p e/empty; echo {n} >e/f",
    "rm -rf e; ln -s d e",
    "rm -rf e; echo {n} >e",
    "chmod +x a; chmod 750 d",
    "echo {n} >>a; git commit -qam {n}",
    "echo {n} >>a; git commit -qam {n} --amend",
    "git reset -q",
    "git branch -f side $(git commit-tree -m {n} HEAD^{{tree}})",
    "git tag -fam {n} tag",
    "git update-ref refs/remotes/origin/deep/main HEAD",
]


def layers_of(moorage, sandbox):
    stack = moorage.home / "sandboxes" / sandbox.split("/")[1] / "layers"
    return json.loads(stack.read_text())["layers"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_cached_copy_is_what_a_fresh_one_is(moorage, sh, project, seed):
    chance = random.Random(seed)
    sh(f"git init -q; mkdir d; seq 999 | tee a d/b >d/c; {COMMIT}")
    sh(f"git update-index --index-version {2 + seed}")
    for number in range(10):
        change = "; ".join(chance.sample(CHANGES, 2)).format(n=number)
        sh(change)
        cached = moorage.sandbox("--copy", project)
        fresh = moorage.sandbox("--copy", project, env={"MOORAGE_LAYERS": "copy"})
        assert moorage.sh(cached, SURVEY) == moorage.sh(fresh, SURVEY), change
        assert moorage.run("diff", cached).stdout == b""


def test_an_edit_and_a_commit_build_on_the_first_copy(moorage, sh, project):
    sh(f"git init -q; echo a >a; echo out >.gitignore; echo in >out; {COMMIT}")
    first = moorage.sandbox("--copy", project, "--include", "out", "--setup", "touch made")
    sh("echo more >>a")
    edited = moorage.sandbox("--copy", project)
    sh(COMMIT)
    committed = moorage.sandbox("--copy", project)
    assert layers_of(moorage, first) == layers_of(moorage, edited)
    assert layers_of(moorage, first) == layers_of(moorage, committed)[:-1]
    assert moorage.sh(edited, "ls; git status --porcelain") == "a\n M a\n"
    moorage.sh(edited, "mkdir out; mv a out")
    assert b"b/out/a" in moorage.run("diff", edited).stdout


def test_git_need_not_read_a_copy_whose_bytes_are_its_blobs(moorage, sh, project):
    sh(r"git init -q; echo 'dos text' >.gitattributes; printf 'a\r\n' >dos; seq 999 >plain")
    time.sleep(0.05)  # so that the index is newer than the files
    sh(COMMIT)
    sandbox = moorage.sandbox("--copy", project)
    assert moorage.sh(sandbox, "git diff-files --name-only plain") == ""
    moorage.sh(sandbox, "rm -rf .git; echo b | tee -a dos plain")
    patch = moorage.run("diff", sandbox).stdout
    assert b" a\r\n+b\n" in patch and b" 999\n+b\n" in patch


def test_a_clone_is_copied_again_after_a_commit_that_deletes_folders(any_user, sh, project):
    project = any_user.home.parent / "clone"
    project.mkdir()
    sh(f"git init -q; mkdir -p d/e/g; echo 1 >d/e/g/f; echo 2 >k; {COMMIT}", cwd=project)
    for change in ("git update-ref refs/remotes/origin/main HEAD", f"rm -r d; {COMMIT}"):
        sh(change, cwd=project)
        sandbox = any_user.sandbox("--copy", project)
    assert any_user.sh(sandbox, "ls; git rev-list --count HEAD; git status -s") == "k\n2\n"
    assert len(layers_of(any_user, sandbox)) == 2


def test_a_copy_takes_the_place_of_an_images_repository(moorage, sh, project):
    sh(f"git init -qb main; echo 1 >a; {COMMIT}")
    image = image_of(layer("testbed/.git/refs/heads/main", "testbed/built"))
    name = image.write_folder(project.parent / "image")
    sandbox = moorage.sandbox("--image", name, "--workspace", "/testbed", "--copy", project)
    assert moorage.sh(sandbox, "ls; find .git/refs -type f") == "a\nbuilt\n"


def cached_files(moorage):
    return sorted(path.name for path in moorage.home.glob("*/*/workspace/[!.]*"))


def test_a_first_copy_is_running(moorage, sh, project):
    sh("echo 1 >a")
    moorage.sandbox("--copy", project)
    assert [box["status"] for box in moorage.json("sandbox", "ls")] == ["running"]


def test_a_copy_that_holds_a_secret_is_not_kept(moorage, sh, project):
    sh(f"git init -q; echo 1 >a; {COMMIT}; echo key=not-a-real-secret >conf")
    env = {"KEY": "not-a-real-secret"}
    moorage.run("sandbox", "rm", moorage.sandbox("--copy", project, "--secret", "KEY", env=env))
    assert cached_files(moorage) == []
    sh("echo key= >conf")
    moorage.run("sandbox", "rm", moorage.sandbox("--copy", project, "--secret", "KEY", env=env))
    assert cached_files(moorage) == ["a", "conf"]


def test_the_cache_loses_a_deleted_file_and_then_a_deleted_folder(moorage, sh, project):
    sh(f"git init -q; echo 1 >a; {COMMIT}; echo 2 >untracked")
    moorage.run("sandbox", "rm", moorage.sandbox("--copy", project))
    sh("rm untracked")
    moorage.run("sandbox", "rm", moorage.sandbox("--copy", project))
    assert cached_files(moorage) == ["a"]
    last = moorage.sandbox("--copy", project)
    project.rename(project.with_name("elsewhere"))
    assert moorage.sh(last, "cat a") == "1\n"
    moorage.run("sandbox", "rm", last)
    assert cached_files(moorage) == []


def test_a_deleted_snapshot_leaves_no_layer(moorage):
    source = moorage.sandbox("--setup", "echo 1 >a")
    snapshot = moorage.run("sandbox", "snapshot", source).stdout.decode().strip()
    moorage.run("sandbox", "rm", source, moorage.sandbox("--from-snapshot", snapshot))
    assert cached_files(moorage) == ["a"]
    moorage.run("snapshots", "rm", snapshot)
    assert cached_files(moorage) == []
