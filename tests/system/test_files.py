"""The keeper's own calls on files do what their scripts do."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command import python_package
from conftest import json_lines

LONG = "t/" + "n" * 300


def write(path, **options):
    return ["write_file", [path], options]


def stat(path, **options):
    return ["stat", [path], options]


def listing(path, **options):
    return ["list_files", [], {"path": path, **options}]


def mkdir(path, **options):
    return ["mkdir", [path], options]


def remove(path, **options):
    return ["remove_file", [path], options]


# By the errno that each must give.
CALLS = {
    None: [
        *map(write, ["t/new", "t/a/b/new", "t/program", "t/link", "t/dangling", "t/way/new"]),
        write("t/locked/f"),
        write("t/file", mode=0o600),
        *map(stat, ["t/program", "t/link", "t/way/", "t/pipe", "t/shut", "t/odd\n\uefe9"]),
        stat("t/link", follow=True),
        *map(listing, ["t", "t/way", "t/empty"]),
        listing("t/d", recursive=True),
        *map(mkdir, ["t/a/b", "t/d", "t/way"]),
        mkdir("t/a", mode=0o700),
        *map(remove, ["t/frozen", "t/way/", "t/empty", "t/dangling"]),
        remove("t/d", recursive=True),
    ],
    "ENOENT": [stat("t/none"), stat("t/dangling", follow=True), listing("t/none"), remove("t/no")],
    "EACCES": [
        *map(write, ["t/frozen", "t/locked/new", "t/locked/a/new", "t/shut/f"]),
        *map(listing, ["t/blind", "t/shut"]),
        listing("t", recursive=True),
        stat("t/shut/f"),
        mkdir("t/locked/a"),
        remove("t/locked/f"),
    ],
    "EROFS": [write("/usr/new")],
    "EISDIR": [write("t/d"), write("t/new/")],
    "ENOTDIR": [stat("t/file/a"), listing("t/file"), remove("t/file/a")],
    "ENXIO": [write("t/pipe")],
    "ELOOP": [stat("t/loop", follow=True), listing("t/loop")],
    "EEXIST": [mkdir("t/file"), mkdir("t/dangling")],
    "ENOTEMPTY": [remove("t/d")],
    "ENAMETOOLONG": [write(LONG), stat(LONG)],
}


def run_python(moorage, *args, **options):
    env = {**moorage.env, **python_package()}
    return subprocess.check_output([sys.executable, *args], env=env, timeout=120, **options)


@pytest.mark.parametrize("errno", CALLS)
def test_both_ways_give_and_leave_the_same(moorage, errno):
    host = [Path(__file__).with_name("files_host.py"), moorage.sandbox()]
    lines = "\n".join(map(json.dumps, CALLS[errno])).encode()
    ways = [
        json_lines(run_python(moorage, *host, way, input=lines)) for way in ("keeper", "script")
    ]
    for call, by_keeper, by_script in zip(CALLS[errno], *ways, strict=True):
        assert by_keeper == by_script and by_keeper["errno"] == errno, call


USUAL_CALLS = """
import sys, moorage
box = moorage.Client().sandbox(sys.argv[1])
box.write_file("a/b", b"text")
box.mkdir("c/d")
box.move("a/b", "e/f")
box.remove_file("a")
print(box.stat("e/f").size, box.exists("e/f"), box.exists("a"))
print(*[file.path for file in box.list_files(recursive=True)])
try:
    box.remove_file("c", recursive=True)
except moorage.Error:
    print("a tree needs the shell")
"""


def test_the_usual_calls_start_no_shell(moorage, tmp_path):
    moorage.env["PATH"] = f"{tmp_path}:{moorage.env['PATH']}"
    box = moorage.sandbox("--provider", "local")
    (shell := tmp_path / "sh").symlink_to(shutil.which("false"))
    try:
        said = run_python(moorage, "-c", USUAL_CALLS, box, text=True)
    finally:
        shell.unlink()
    assert said == "4 True False\nc c/d e e/f\na tree needs the shell\n"
