"""What keeps the core readable, where no linter looks."""

import graphlib
import re
import subprocess

from command import BUILD, ROOT
from guest import SCRIPTS

CORE = ROOT / "core"
C_STRINGS = re.compile(r'(?:"(?:[^"\\\n]|\\.)*"[\s\\]*)+')
SHELL = re.compile(
    r"\$[1-9@(]|\$\{\w+[%#:]|\bexit\b.*\\n|; (then|do|fi|done)\b|\|\| |>&[0-9]|/dev/null"
)


def is_shell(line):
    return bool(SHELL.search(line))


def test_every_script_is_run_alone_by_a_test():
    tests = "".join(path.read_text() for path in (ROOT / "tests" / "guest").glob("*.py"))
    named = {"mr_sh_" + name.replace("/", "_") for name in re.findall(r'"(\w+/\w+)"', tests)}
    assert [name for name in SCRIPTS if name not in named and name not in tests] == []


def test_no_c_string_holds_more_than_a_line_of_shell():
    sources = [path for path in CORE.rglob("*.[ch]") if "_gen" not in path.name]
    long_ones = [
        (path.name, text[:60])
        for path in sources
        for text in C_STRINGS.findall(path.read_text())
        if "postgres" not in path.parts and sum(map(is_shell, text.split(r"\n"))) > 1
    ]
    assert long_ones == []


def symbols(source, which):
    built = BUILD / "CMakeFiles/moorage-core.dir" / f"{source.relative_to(ROOT)}.o"
    return subprocess.check_output(["nm", "-gj", which, built], text=True).split()


def test_no_layer_calls_one_above_it():
    """The linter checks includes, but one header has the operations of every layer."""
    layers = ["api", "serve", "observe", "reaper", "session", "process", "sandbox"]
    above = set()
    for layer in layers:
        sources = list((CORE / layer).rglob("*.c"))
        assert [name for path in sources for name in symbols(path, "-u") if name in above] == []
        above.update(name for path in sources for name in symbols(path, "--defined-only"))


def test_no_file_of_the_session_uses_one_that_uses_it():
    sources = list((CORE / "session").rglob("*.c"))
    homes = {name: path for path in sources for name in symbols(path, "--defined-only")}
    uses = {path: {homes.get(name) for name in symbols(path, "-u")} for path in sources}
    order = list(graphlib.TopologicalSorter(uses).static_order())
    assert order.index(CORE / "session/session.c") < order.index(CORE / "session/task.c")
