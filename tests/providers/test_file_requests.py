"""A small call on files costs one request to a hosted service."""

import contextlib
import subprocess
import sys

import pytest
from command import Moorage, python_package
from standin.runtime import Runtime

CALLS = [
    'write_file("a/b", bytes(range(256)) * 16)',
    'read_file("a/b")',
    'stat("a/b")',
    'exists("a/b")',
    'list_files(path="a")',
    'mkdir("c")',
    'move("a/b", "c/d")',
    'resolve_path("c/d")',
    'remove_file("c/d")',
]

HOST = """
import sys, moorage
box = moorage.Client().sandbox(sys.argv[1])
for call in sys.stdin:
    result = eval("box." + call)
    print(list(result) if call.startswith("list") else "done", flush=True)
"""


@pytest.mark.slow
def test_each_is_one_request(tmp_path):
    with (
        Runtime(tmp_path / "service") as service,
        contextlib.closing(Moorage(tmp_path / "home")) as moorage,
    ):
        moorage.env.update(service.env)
        argv = [sys.executable, "-c", HOST, moorage.sandbox("--provider", "runtime")]
        env = {**moorage.env, **python_package()}
        with subprocess.Popen(argv, env=env, stdin=-1, stdout=-1, text=True) as host:

            def count(call):
                service.requests.clear()
                print(call, file=host.stdin, flush=True)
                assert host.stdout.readline(), call
                return len(service.requests)

            count('exists(".")')  # the first call also connects
            assert {call: count(call) for call in CALLS} == dict.fromkeys(CALLS, 1)
