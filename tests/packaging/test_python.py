"""Each way to install the Python package gives the library and the command."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from standin.https import check_https

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
AGENT = Path(os.environ.get("MOORAGE_BUILD", ROOT / "build" / "dev"), "scripted-agent")
ENV = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "MOORAGE"))}

ASK = """
import json, moorage
try:
    print(json.dumps(moorage.Client().call_provider("tangle", "sandboxes").data))
except moorage.Error as error:
    print(error.code.value, error)
"""


def run(*argv, status=0, cwd="/", **env):
    done = subprocess.run(
        argv, cwd=cwd, env=ENV | env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert done.returncode == status, done.stdout[-5000:]
    return done.stdout


def environment(folder, *requirements):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin" / "pip", "install", *requirements)
    return folder / "bin"


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("tools"), "build", "auditwheel", "patchelf")


@pytest.fixture(scope="module")
def sdist(tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    run(tools / "python", "-m", "build", "--sdist", "--outdir", folder, ROOT)
    return next(folder.glob("*.tar.gz"))


@pytest.fixture(scope="module")
def plain_wheel(tools, sdist):
    """What pip makes of the sdist on the way to installing it."""
    run(tools / "pip", "wheel", "--no-cache-dir", "--wheel-dir", sdist.parent, sdist)
    return next(sdist.parent.glob("*-cp310-abi3-*.whl"))


def check_main_job(bin, tmp_path):
    project, home = tmp_path / "project", str(tmp_path / "home")
    project.mkdir()
    shutil.copy(AGENT, project / "agent")
    fix = shutil.copy(ROOT / "examples" / "python" / "fix.py", tmp_path)
    prompt = "say done; sh echo mended >new"
    output = run(bin / "python", fix, "./agent", prompt, cwd=project, MOORAGE_HOME=home)
    assert output.startswith("done\n") and "+mended" in output

    sandbox = run(bin / "moorage", "sandbox", "create", MOORAGE_HOME=home).strip()
    assert sandbox.startswith("bubblewrap/")
    run(bin / "moorage", "sandbox", "rm", sandbox, MOORAGE_HOME=home)


def installed(bin, pattern):
    return next(bin.parent.glob(f"lib/*/site-packages/{pattern}"))


def test_sdist(plain_wheel, tmp_path):
    bin = environment(tmp_path / "venv", plain_wheel)
    check_main_job(bin, tmp_path)
    assert installed(bin, "moorage/py.typed").is_file()


def test_wheel_carries_its_libraries(tools, plain_wheel, tmp_path):
    path = f"{tools}:{ENV['PATH']}"
    run(tools / "auditwheel", "repair", "--wheel-dir", tmp_path, plain_wheel, PATH=path)
    bin = environment(tmp_path / "venv", next(tmp_path.glob("*manylinux*.whl")))
    check_main_job(bin, tmp_path)
    check_https(
        tmp_path, lambda **env: run(bin / "python", "-c", ASK, MOORAGE_HOME=str(tmp_path), **env)
    )
    for binary in ("moorage/_native.abi3.so", "moorage.scripts/moorage"):
        found = re.findall(
            r"lib(?:yajl|sodium|sqlite3).* => (.*)", run("ldd", installed(bin, binary))
        )
        assert found and all("moorage.libs" in place for place in found)


def test_git_url(tmp_path):
    check_main_job(environment(tmp_path / "venv", f"git+{ROOT.as_uri()}"), tmp_path)


def test_building_without_the_libraries_says_what_to_install(tools, sdist, tmp_path):
    hidden = {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    output = run(tools / "pip", "wheel", "--no-cache-dir", sdist, status=1, cwd=tmp_path, **hidden)
    assert "apt-get install" in output and "libyajl-dev" in output


def test_importing_without_a_library_says_what_to_install(tools, plain_wheel, tmp_path):
    bin = environment(tmp_path / "venv", plain_wheel)
    run(tools / "patchelf", "--add-needed", "libgone.so.1", installed(bin, "moorage/_native*.so"))
    output = run(bin / "python", "-c", "import moorage", status=1)
    assert "libgone.so.1" in output and "Install the system library" in output
