"""What the tests of images share."""

import functools
import io
import tarfile

from engines.images import Rootfs
from engines.oci import Image


@functools.cache
def base():
    """A layer in which commands can run."""
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
        Rootfs(tar, {})
    return file.getvalue()


def image_of(*layers, **options):
    return Image(base(), *layers, **options)


def start(moorage, image, *flags):
    return moorage.sandbox("--image", image, "--network", "none", *flags)


def read(moorage, image, path, *flags):
    return moorage.sh(start(moorage, image, *flags), f"cat {path}")


def refusal(moorage, image, *flags):
    done = moorage.run("sandbox", "create", "--image", image, *flags, status=None)
    assert done.returncode in (1, 2, 125), done
    return done.stderr.decode(errors="replace")


def layer_count(moorage):
    return len(list(moorage.home.glob("layers/*/size")))
