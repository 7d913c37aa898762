"""The hard cases of code kernels. The plain ones are conformance scenarios."""

from concurrent.futures import ThreadPoolExecutor

import moorage
import pytest


@pytest.fixture
def box(client):
    return client.create_sandbox()


def test_racing_cells_share_one_kernel_and_keep_their_own_output(box):
    def run(n):
        return box.run_code(
            "python", f"globals()['v{n}'] = 1; print('{n}' * 100000) #{'x' * 99999}"
        )

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run, range(4)))
    assert [result.stdout for result in results] == [f"{n}" * 100000 + "\n" for n in range(4)]
    assert box.run_code("python", "v0 + v1 + v2 + v3").value == "4"


def test_the_workspace_can_be_imported_but_does_not_shadow_the_kernel(box):
    box.exec(["sh", "-c", "echo 'raise SystemExit' >ast.py; echo 'x = 5' >mine.py"])
    assert box.run_code("python", "\ufeffimport mine; mine.x").value == "5"


@pytest.mark.parametrize(
    "language, code, name",
    [
        ("python", "raise SystemExit('a\\0b')", "SystemExit"),
        ("python", "class A:\n  def __repr__(self): 1 / 0\nA()", "ZeroDivisionError"),
        ("python", "a = []\nfor _ in range(200): a = [a]\na", None),
        ("python", "{1: float('nan'), (): object()}", None),
        ("javascript", "throw null", "Error"),
        ("javascript", "await Promise.reject(new RangeError('no'))", "RangeError"),
        ("javascript", "const a = {n: 1n}; a.a = a", None),
        ("javascript", "let a = []; for (let i = 0; i < 200; i++) a = [a]; a", None),
        ("javascript", "Promise.reject(new Error('unheard')); Symbol()", None),
    ],
)
def test_an_awkward_cell_leaves_the_kernel_working(box, language, code, name):
    box.run_code(language, "kept = 7")
    error = box.run_code(language, code).error
    assert (error and error.name) == name
    assert box.run_code(language, "kept").value == "7"


def test_a_cell_that_will_not_stop_costs_its_kernel(box):
    result = box.run_code("javascript", "console.log(kept = 1); await 0; for (;;);", timeout=0.1)
    assert (result.timed_out, result.stdout) == (True, "1\n")
    assert box.run_code("javascript", "kept").error.name == "ReferenceError"


def test_a_kernel_that_died_between_calls_is_reported_once(box):
    box.exec(["kill", "-KILL", box.run_code("python", "import os; os.getpid()").value])
    with pytest.raises(moorage.Error, match="code 137"):
        box.run_code("python", "1")
    assert box.run_code("python", "1").value == "1"


def test_a_missing_interpreter_is_named(client):
    box = client.create_sandbox(env={"PATH": "/tmp/bin"})
    link = "PATH=/usr/bin:/bin; mkdir /tmp/bin; for p; do ln -s $(which $p) /tmp/bin; done"
    box.exec(["/bin/sh", "-c", link, "sh", "sh", "cat", "env", "setsid", "sleep"])
    with pytest.raises(moorage.Error, match="no node on its PATH"):
        box.run_code("javascript", "1")


def test_limits_are_stated(box):
    with pytest.raises(moorage.Error, match="1 MiB"):
        box.run_code("python", "#" * (2**20 + 1))
    with pytest.raises(moorage.Error, match="64 MiB"):
        box.run_code("python", "while True: print('x' * 99999)")
    assert box.run_code("python", "1").value == "1"


def test_figures_and_data_frames(client):
    box = client.create_sandbox(provider="local", env={"PATH": "/usr/bin:/bin"})
    if box.exec(["python3", "-c", "import matplotlib.pyplot, pandas"]).exit_code:
        pytest.skip("the system's Python lacks matplotlib or pandas: run `ci/setup all`")
    plots = "import matplotlib.pyplot as plt\nplt.plot([1, 2]); plt.show(); _ = plt.plot([2, 1])"
    result = box.run_code("python", plots)
    assert (result.error, result.stderr) == (None, "")
    assert [figure.png[:4] for figure in result.results] == [b"\x89PNG"] * 2

    [frame] = box.run_code("python", "import pandas; pandas.DataFrame({'x': range(1500)})").results
    assert (frame.table.columns, frame.table.total_rows) == (["x"], 1500)
    assert frame.table.rows == [[n] for n in range(1000)]
    assert "<table" in frame.html
