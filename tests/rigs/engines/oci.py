"""Container images made of tar files, in the forms that registries, folders and files hold."""

import gzip
import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path
from typing import Any

MACHINE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
TYPE = "application/vnd.oci.image."


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def blob_path(name: str) -> str:
    return f"blobs/{name.replace(':', '/')}"


def compress(tar: bytes, method: str) -> bytes:
    if method == "zstd":
        return subprocess.check_output(["zstd", "-1c"], input=tar)
    return gzip.compress(tar, 1, mtime=0) if method == "gzip" else tar


def entry(name: str, content: bytes = b"", **fields: Any) -> tuple[tarfile.TarInfo, bytes]:
    """A name that ends with a slash is a folder's, and `NAME -> TARGET` or `=>` a link's."""
    header = tarfile.TarInfo(name)
    header.size = len(content)
    if name.endswith("/"):
        header.type, header.mode = tarfile.DIRTYPE, 0o755
    for arrow, kind in ((" -> ", tarfile.SYMTYPE), (" => ", tarfile.LNKTYPE)):
        if arrow in name:
            header.type, (header.name, header.linkname) = kind, name.split(arrow)
    for field, value in fields.items():
        setattr(header, field, value)
    return header, content


def layer(*entries: str | tuple[tarfile.TarInfo, bytes]) -> bytes:
    """Each is what `entry` gives, or a name for it."""
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
        for header, content in (entry(e) if isinstance(e, str) else e for e in entries):
            tar.addfile(header, io.BytesIO(content))
    return file.getvalue()


class Image:
    """`settings` are those of its configuration, such as `Env` and `WorkingDir`."""

    def __init__(
        self, *tars: bytes, compression: str = "gzip", machine: str = MACHINE, **settings: Any
    ) -> None:
        self.tars = tars
        self.blobs: dict[str, bytes] = {}
        rootfs = {"type": "layers", "diff_ids": [digest(tar) for tar in tars]}
        config = {"architecture": machine, "os": "linux", "config": settings, "rootfs": rootfs}
        self.config = self.add("config.v1+json", config)
        kind = f"layer.v1.tar+{compression}".removesuffix("+none")
        self.layers = [self.add(kind, compress(tar, compression)) for tar in tars]

    def add(self, kind: str, content: Any) -> dict[str, Any]:
        if isinstance(content, dict):
            content = json.dumps(content).encode()
        self.blobs[digest(content)] = content
        return {"mediaType": TYPE + kind, "size": len(content), "digest": digest(content)}

    def manifest(self) -> dict[str, Any]:
        """Its descriptor."""
        head = {"schemaVersion": 2, "mediaType": f"{TYPE}manifest.v1+json"}
        return self.add("manifest.v1+json", {**head, "config": self.config, "layers": self.layers})

    def write_folder(self, folder: Path, tag: str = "latest") -> str:
        """Adds it to a folder in OCI's layout, and returns the value for `image`."""
        manifest = {**self.manifest(), "annotations": {"org.opencontainers.image.ref.name": tag}}
        (folder / "blobs/sha256").mkdir(parents=True, exist_ok=True)
        for name, content in self.blobs.items():
            (folder / blob_path(name)).write_bytes(content)
        index = folder / "index.json"
        others = json.loads(index.read_text())["manifests"] if index.exists() else []
        others = [other for other in others if other["annotations"] != manifest["annotations"]]
        index.write_text(json.dumps({"schemaVersion": 2, "manifests": [*others, manifest]}))
        (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
        return f"oci:{folder}:{tag}"


def saved(images: dict[str, Image]) -> bytes:
    """The images, by their names, as Docker 25 and later save them."""
    listed = [
        {
            "Config": blob_path(image.config["digest"]),
            "RepoTags": [name],
            "Layers": [blob_path(packed["digest"]) for packed in image.layers],
        }
        for name, image in images.items()
    ]
    blobs = {name: blob for image in images.values() for name, blob in image.blobs.items()}
    files = [entry(blob_path(name), blob) for name, blob in blobs.items()]
    return layer(*files, entry("manifest.json", json.dumps(listed).encode()))
