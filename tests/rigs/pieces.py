"""Reads stored snapshots with ordinary tools."""

import io
import json
import subprocess
import tarfile


def index_of(moorage, id):
    with tarfile.open(moorage.home / "snapshots" / f"{id}.tar.gz") as archive:
        return json.load(archive.extractfile("moorage-snapshot.json"))


def pieces_of(moorage, id):
    folder = moorage.home / "snapshots" / "pieces"
    return [folder / piece["name"] for piece in index_of(moorage, id)["pieces"]]


def stored_bytes(moorage, id):
    """All of its pieces, uncompressed."""
    return subprocess.check_output(["zstd", "-dc", *pieces_of(moorage, id)])


def stored_files(moorage, id):
    """Each file in its pieces, by name. Its table of contents is `contents`."""
    with tarfile.open(fileobj=io.BytesIO(stored_bytes(moorage, id)), ignore_zeros=True) as tar:
        return {info.name: tar.extractfile(info).read() for info in tar}
