"""Whatever is copied, changed, forked, saved and reverted, each tree is what a plain model says.

$MOORAGE_SEEDS is the number of long walks of each kind, and $MOORAGE_SEED the first one's seed.
"""

import os
import tarfile

import pytest
from engines.docker import dockerd
from engines.images import Rootfs, find
from engines.private_host import PrivateHost, Unavailable
from random_walk import Walk

FIRST = int(os.environ.get("MOORAGE_SEED", "1"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("MOORAGE_SEEDS", "1")))
IMAGE = "localhost/git:1"


@pytest.fixture(params=["overlay", "copy"])
def command(request, any_user):
    any_user.env["MOORAGE_LAYERS"] = request.param
    return any_user


@pytest.fixture(scope="module")
def engine():
    """Its image has BusyBox and git."""
    try:
        with PrivateHost() as host:
            engine = dockerd(host)
            engine.start()
            with tarfile.open(host.folder / "image.tar", "w") as tar:
                Rootfs(tar, {"usr/bin/git": find("git")})
            engine.load(host.folder / "image.tar", IMAGE)
            yield engine
    except Unavailable as reason:
        pytest.skip(str(reason))


def test_a_short_walk(command, request):
    Walk(command, request.node.name).walk(6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_long_walk(command, request, seed):
    Walk(command, request.node.name).walk(30)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_walk_on_docker(engine, moorage, seed):
    moorage.env["DOCKER_HOST"] = engine.address
    Walk(moorage, seed, ["--provider", "docker", "--image", IMAGE]).walk(10)
    assert engine.containers() == []
