"""An installed Moorage, moved elsewhere, as a C programmer uses it."""

import os
import shutil
import subprocess

import pytest
from conftest import AGENT, ROOT

pytestmark = pytest.mark.slow


def call(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    settings = ("-DBUILD_TESTING=OFF", "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_INSTALL_LIBDIR=lib")
    call("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *settings)
    call("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    call("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples/c", tmp_path_factory.mktemp("examples") / "c")
    call("cmake", "-S", folder, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", folder)

    env = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    shared = call("pkg-config", "--cflags", "--libs", "moorage", env=env).split()
    needs = call("pkg-config", "--print-requires-private", "moorage", env=env).split()
    static = [flag.replace("-lmoorage", "-l:libmoorage.a") for flag in shared]
    static += call("pkg-config", "--libs", *needs).split()
    strict = ("-std=c11", "-Wall", "-Wextra", "-Werror")
    call("cc", *strict, "fix.c", "-o", "pc", *shared, f"-Wl,-rpath,{prefix}/lib", cwd=folder)
    call("cc", *strict, "fix.c", "-o", "pc-static", *static, cwd=folder)
    return folder


@pytest.mark.parametrize("program", ["fix", "fix-static", "pc", "pc-static"])
def test_the_example_does_the_main_job_across_a_kill(moorage, examples, tmp_path, program):
    assert ("libmoorage" in call("ldd", examples / program)) != program.endswith("static")
    project = tmp_path / "project"
    project.mkdir()
    (project / "answer").write_text("41\n")
    shutil.copy(AGENT, project / "agent")
    script = "say begun; sleep 500; ask edit; sh echo $(($(cat answer) + 1)) >answer"
    argv = [examples / program, f"sed -u 's/Fix the failing test/{script}/' | ./agent"]
    where = {"cwd": project, "env": moorage.env}

    with subprocess.Popen(argv, stderr=subprocess.PIPE, **where) as first:
        assert first.stderr.read(5) == b"begun"
        first.kill()
    call("git", "apply", input=call(*argv, **where), cwd=project)
    assert (project / "answer").read_text() == "42\n"


@pytest.mark.parametrize(("name", "flag"), [("libmoorage.so", "-D"), ("libmoorage.a", "-g")])
def test_only_the_api_is_exported(prefix, name, flag):
    lines = call("nm", flag, "--defined-only", prefix / "lib" / name).splitlines()
    rows = [row for row in map(str.split, lines) if len(row) == 3]
    symbols = [row[2].partition("@")[0] for row in rows if row[1] != "A"]  # A is a version's name
    assert "moor_client_open" in symbols
    assert [symbol for symbol in symbols if not symbol.startswith("moor_")] == []


def test_each_header_compiles_alone_as_c_and_as_cpp(prefix):
    headers = sorted((prefix / "include").rglob("*.h"))
    assert prefix / "include/moorage.h" in headers
    for language in ("c", "c++"):
        call(
            "cc",
            "-x",
            language,
            "-fsyntax-only",
            "-Wall",
            "-Werror",
            f"-I{prefix}/include",
            *headers,
        )


def test_the_command_is_a_component_that_works_alone(moorage, build, prefix, tmp_path):
    alone = tmp_path / "alone"
    call("cmake", "--install", build, "--prefix", alone, "--component", "command")
    assert [path for path in alone.rglob("*") if path.is_file()] == [alone / "bin/moorage"]
    sandbox = moorage.sandbox(executable=alone / "bin/moorage")
    assert moorage.sh(sandbox, "echo hi", executable=prefix / "bin/moorage") == "hi\n"
    assert os.access(prefix / "libexec/moorage/moorage-keeper", os.X_OK)


def test_completion_is_where_each_shell_looks(prefix):
    for script in [
        "bash-completion/completions/moorage",
        "zsh/site-functions/_moorage",
        "fish/vendor_completions.d/moorage.fish",
    ]:
        assert "complete --" in (prefix / "share" / script).read_text()
