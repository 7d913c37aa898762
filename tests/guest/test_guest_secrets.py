import os
import subprocess

from guest import guest  # noqa: F401

EXPORTS = b"export 'A=it'\\''s\n$x'\nexport 'B='\n"


def test_secrets_are_saved_privately_and_read_back(guest):
    file = guest.folder / "secrets" / "sandbox"
    assert guest.run("secrets/values", file, "A") == b""
    guest.run("secrets/save", file, len(EXPORTS), input=EXPORTS)
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert guest.run("secrets/values", file, "B", "A") == b"\0it's\n$x\0"

    guest.failure("secrets/save", file, 99, input=b"export 'A=cut")
    assert guest.run("secrets/files", f"{file.parent}/") == EXPORTS


def test_a_secret_is_found_in_any_file(guest):
    (guest.folder / "a").mkdir()
    (guest.folder / "a/file").write_bytes(b"one\0a.b \xff a.b two")
    os.mkfifo(guest.folder / "fifo")
    (guest.folder / "state").mkdir()
    (guest.folder / "state/secrets").write_text("other")
    where = [0, guest.folder / "state", guest.folder, "/missing"]
    assert guest.run("secrets/find", *where, input=b"other\na.b\n") == b"a.b\n"
    assert guest.run("secrets/find", *where, input=b"o.e\n") == b""


def test_only_what_is_packed_is_found_in_packs(guest):
    commit = "git add -A && git -c user.name=a -c user.email=a commit -qm a"
    text = f"git init -q; echo first >a; {commit}; git gc -q; echo second >a; {commit}"
    subprocess.run(["sh", "-ec", text], cwd=guest.folder, check=True)
    [pack] = guest.folder.rglob("*.pack")
    args = ["secrets/find_packed", pack, guest.folder / "scratch"]
    assert guest.run(*args, input=b"first\nsecond\n") == b"first\n"
    pack.with_suffix(".idx").unlink()
    assert guest.run(*args, input=b"first\nsecond\n") == b"first\n"


def test_only_history_from_outside_is_found_in_history(guest):
    commit = "git add -A && git -c user.name=a -c user.email=a commit -qm a"
    text = f"""mkdir baseline; git init -q a; cd a; echo copied >f; {commit}
        git rev-parse HEAD >../baseline/known; echo {"1" * 40} >>../baseline/known
        echo second >f; {commit}; git clone -q . ../b; cd ../b; echo third >f; {commit}"""
    subprocess.run(["sh", "-ec", text], cwd=guest.folder, check=True)
    for name, found in [("a", b"copied\n"), ("b", b"copied\nsecond\n"), ("none", b"")]:
        args = [guest.folder / name / ".git", guest.folder / "baseline"]
        assert (
            guest.run("secrets/find_in_history", *args, input=b"copied\nsecond\nthird\n") == found
        )
