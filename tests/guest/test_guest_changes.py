import hashlib
import io
import subprocess
import tarfile

import pytest
from guest import guest  # noqa: F401


def archive(files):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar:
        for name, text in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(text)
            tar.addfile(info, io.BytesIO(text.encode()))
    return out.getvalue()


def blob(text):
    return hashlib.sha1(f"blob {len(text)}\0{text}".encode()).hexdigest()


def entry(path, text):
    return f"100644 {blob(text)}\t{path}\0"


class Copy:
    """A recorded workspace with one file, `a`."""

    def __init__(self, guest):
        self.guest, self.top = guest, guest.folder / "workspace"
        self.top.mkdir()
        (self.top / "a").write_text("old\n")
        facts = archive({"files": "a\0", "rules": "", "filtered": ""})
        self.run("changes/record", "", "main", "", "stamp", "alone", input=facts)

    def run(self, name, *args, **options):
        folders = [
            self.top,
            self.guest.folder / "baseline",
            self.guest.folder / "baseline/scratch/1",
        ]
        return self.guest.run(name, *folders, *args, **options).decode()

    def trees(self):
        """The folder's base, the sandbox's, and the workspace."""
        return self.run("changes/look").split("\0")[:3]

    def git(self, *args):
        argv = ["git", "-c", "user.name=a", "-c", "user.email=a@b.invalid", *args]
        return subprocess.check_output(argv, cwd=self.top, env=self.guest.env, text=True).strip()


@pytest.fixture
def copy(guest):
    return Copy(guest)


def test_the_agents_change_is_seen_fetched_and_made_a_patch(copy):
    (copy.top / "a").write_text("new\n")
    base, _, now = copy.trees()
    assert base != now and blob("old\n") in copy.run("changes/list")
    assert copy.run("changes/fetch", input=blob("new\n").encode()).endswith(" blob 4\nnew\n\n")
    patch = copy.run("changes/patch", base, "yes", input=archive({"folder": entry("a", "new\n")}))
    assert patch.startswith("1\t1\ta\0\0") and "-old\n+new\n" in patch


def test_the_folders_change_is_saved_and_recalled(copy):
    base, change = copy.trees()[0], entry("a", "new\n")
    lists = dict.fromkeys(["folder", "sandbox", "after"], change)
    lists |= dict.fromkeys(["removed", "moved", "stand-ins"], "")
    lists |= {"before": entry("a", "old\n"), "blobs/0": "new\n"}
    copy.run("changes/save", base, base, "topic", "", "later", input=archive(lists))
    assert (copy.top / "a").read_text() == "new\n"
    [saved] = set(copy.trees())
    assert saved != base and copy.run("changes/recall").split("\0")[1:3] == ["topic", "later"]

    copy.run("changes/adopt_old_mirror", copy.guest.folder / "baseline/objects", base)
    assert copy.trees() == [base, base, saved]


def test_what_set_up_makes_is_nobodys_change(copy):
    before = copy.run("changes/absorb_setup").strip()
    (copy.top / "made").touch()
    copy.run("changes/absorb_setup", before)
    (copy.top / "marked").touch()
    copy.run("changes/mark", "marked")
    folder_base, sandbox_base, now = copy.trees()
    assert folder_base != sandbox_base == now
    assert copy.run("changes/included", "list") == "\0"


def test_commits_go_out_on_a_branch_and_the_offer_is_accepted(copy):
    (copy.top / "a").write_text("new\n")
    for args in (["init", "-qb", "main"], ["add", "a"], ["commit", "-qm", "work"]):
        copy.git(*args)
    head, (base, _, now) = copy.git("rev-parse", "HEAD"), copy.trees()
    found = copy.run("changes/branch", base, input=archive({"folder": entry("a", "new\n")}))
    assert found.split("\0")[:3] == [now, head, head]
    assert copy.run("changes/commits", head, head, "ids") == f"{head}\n"
    assert copy.run("changes/untaken", now) == "\0"

    copy.run("changes/taken", now, head, f"work {head} {head}", f"{head} {base} {base} {now} {now}")
    assert copy.run("changes/untaken", now) == "taken\0"
    copy.run("changes/accept_branch")
    assert copy.trees() == [now, now, now]


def test_a_folders_owner_is_given_as_numbers(guest):
    status = guest.folder.stat()
    assert (
        guest.run("workspace/owner", guest.folder) == f"{status.st_uid} {status.st_gid}\n".encode()
    )
