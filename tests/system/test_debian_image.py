"""A real Debian root from a real registry, for an ordinary user, with no daemon and no Node."""

import functools
import hashlib
import io
import shutil
import subprocess
import tarfile
import tempfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from command import AGENTS_HOME, ROOT, install_agent
from conftest import NOBODY, AsNobody
from engines.oci import Image, entry, layer
from engines.private_host import PrivateHost, Unavailable
from engines.registry import RealRegistry
from model import CLOSING, Model, Task

pytestmark = pytest.mark.slow

DEBIAN = ROOT / "build/images/debian.tar"
MIRROR = "localhost:8800"
CONTROL = (
    "Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: Tests\nDescription: greets\n"
)
POSTINST = "#!/bin/sh -e\nuseradd --system greeter\nchown greeter: /usr/bin/greet\n"


def write_mirror(folder):
    files = {
        "DEBIAN/control": CONTROL,
        "DEBIAN/postinst": POSTINST,
        "usr/bin/greet": "#!/bin/sh\necho hello\n",
    }
    for name, text in files.items():
        (path := folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    subprocess.run(["dpkg-deb", "-b", "source", "greeter.deb"], cwd=folder, check=True)
    package = (folder / "greeter.deb").read_bytes()
    facts = f"Size: {len(package)}\nSHA256: {hashlib.sha256(package).hexdigest()}\n"
    (folder / "Packages").write_text(f"{CONTROL}Filename: ./greeter.deb\n{facts}")


def project_layer():
    sample = (ROOT / "examples/sample").iterdir()
    sources = f"deb [trusted=yes] http://{MIRROR}/ ./\n".encode()
    files = [entry(f"testbed/{path.name}", path.read_bytes()) for path in sample]
    return layer(*files, entry("etc/apt/sources.list", sources))


@pytest.fixture
def user(tmp_path):
    """The command, on a network that has only the registry, the mirror and the model."""
    if not DEBIAN.exists():
        pytest.skip("there is no Debian root: run `ci/setup all` on Debian")
    install_agent("codex", tmp_path)
    write_mirror(tmp_path)
    files = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    try:
        with PrivateHost() as host, tempfile.TemporaryDirectory() as folder:
            image = Image(DEBIAN.read_bytes(), project_layer(), compression="none")
            command = AsNobody(Path(folder))
            command.image = RealRegistry(host).push(image)
            command.home.mkdir()
            shutil.chown(command.home, NOBODY, NOBODY)
            with host.network(), ThreadingHTTPServer(("127.0.0.1", 8800), files) as mirror:
                threading.Thread(target=mirror.serve_forever, daemon=True).start()
                yield command
                command.close()
                mirror.shutdown()
    except Unavailable as reason:
        pytest.skip(str(reason))


def give_agent(command, agent):
    agents = command.home / "agents"
    agents.mkdir()
    installed = [*AGENTS_HOME.glob(f"agents/{agent}-*"), *AGENTS_HOME.glob("agents/node-*")]
    subprocess.run(["cp", "-a", *installed, agents], check=True)
    subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", agents], check=True)


def foreign_tar():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
        header, content = entry("theirs", b"1", uid=1234, gid=1234)
        tar.addfile(header, io.BytesIO(content))
    return file.getvalue()


def wheel():
    files = {
        "waver.py": "print('wave')\n",
        "waver-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: waver\nVersion: 1\n",
        "waver-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "waver-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return file.getvalue()


def test_pip_installs_by_debians_rule_and_a_fork_keeps_the_package(user):
    sandbox = user.sandbox("--image", user.image, "--network", "none")
    file = "/tmp/waver-1-py3-none-any.whl"
    user.sh(sandbox, f"cat >{file}", input=wheel())
    install = f"pip install --no-index {file}"
    assert "externally-managed" in user.sh(sandbox, f"{install} 2>&1", status=1)
    user.sh(sandbox, f"{install} --break-system-packages")
    fork = user.run("sandbox", "fork", sandbox).stdout.decode().strip()
    assert user.sh(fork, "ls /usr/local/lib/*/*/waver.py >&2 && python3 -m waver") == "wave\n"


def test_an_agent_fixes_a_bug_in_testbed_and_installs_a_package(user, tmp_path):
    give_agent(user, "codex")
    with Model() as model:
        model.task = Task(test="apt-get update && apt-get install -y greeter; sh test.sh")
        user.env.update(OPENAI_API_KEY="dummy-key-0123456789", OPENAI_BASE_URL=f"{model.url}/v1")
        where = ("--image", user.image, "--workspace", "/testbed", "--allow-host", MIRROR)
        how = ("--agent", "codex", "--permissions", "allow", "--session", "fix")
        result = user.json("run", *where, *how, "Fix the failing test", timeout=300)[-1]["result"]
    assert result["text"].strip().endswith(CLOSING)
    assert user.sh("fix", "command -v node || echo none") == "none\n"

    fork = user.run("sandbox", "fork", "fix").stdout.decode().strip()
    assert user.sh(fork, "greet; id -un greeter; pwd") == "hello\ngreeter\n/testbed\n"
    for sandbox in ("fix", fork):
        patch = user.run("diff", sandbox).stdout.decode().splitlines()
        assert [line for line in patch if line.startswith(("+", "-"))] == [
            *("--- a/add.sh", "+++ b/add.sh", "-echo $(($1 - $2))", "+echo $(($1 + $2))")
        ]
    user.sh(fork, "cd /tmp && tar -x && git init -q && mv /usr/lib/python3 /usr/lib/moved",
            input=foreign_tar())  # fmt: skip
