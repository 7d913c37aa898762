"""Whatever is copied, changed, forked, saved and reverted, each tree is what a plain model says.

$MOORAGE_SEEDS is the number of long walks of each kind, and $MOORAGE_SEED the first one's seed.
"""

import io
import os
import tarfile

import pytest
from engines.docker import dockerd
from engines.images import Rootfs, find
from engines.oci import Image
from engines.private_host import PrivateHost, Unavailable
from random_walk import Walk

FIRST = int(os.environ.get("MOORAGE_SEED", "1"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("MOORAGE_SEEDS", "1")))
IMAGE = "localhost/git:1"


@pytest.fixture(params=["overlay", "copy"])
def command(request, any_user):
    any_user.env["MOORAGE_LAYERS"] = request.param
    return any_user


def busybox_and_git():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as tar:
        Rootfs(tar, {"usr/bin/git": find("git")})
    return content.getvalue()


@pytest.fixture(scope="module")
def engine():
    try:
        with PrivateHost() as host:
            engine = dockerd(host)
            engine.start()
            (host.folder / "image.tar").write_bytes(busybox_and_git())
            engine.load(host.folder / "image.tar", IMAGE)
            yield engine
    except Unavailable as reason:
        pytest.skip(str(reason))


def test_a_short_walk(command, request):
    Walk(command, request.node.name).walk(6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_long_walk(command, request, seed):
    Walk(command, request.node.name).walk(25)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_walk_in_an_image(command, request, seed):
    image = Image(busybox_and_git(), compression="none").write_folder(command.home.parent / "image")
    Walk(command, request.node.name, ["--image", image]).walk(8)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_walk_on_docker(engine, moorage, seed):
    moorage.env["DOCKER_HOST"] = engine.address
    Walk(moorage, seed, ["--provider", "docker", "--image", IMAGE]).walk(8)
    assert engine.containers() == []
