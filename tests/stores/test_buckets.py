"""What Amazon's S3 does and MinIO does not. tests/system/test_snapshot.py has MinIO itself."""

import re

import pytest
from command import Moorage
from standin import Refusal, Reply, Server


class Storage(Server):
    """It takes uploads and keeps none. Its bucket is in eu-west-1."""

    def __init__(self):
        super().__init__()
        self.mishaps = []  # the codes with which finishing an upload fails, under a status of 200

    def handle(self, request):
        login = request.headers["Authorization"]
        if "/eu-west-1/" not in login:
            raise Refusal(301, b"", {"x-amz-bucket-region": "eu-west-1"})
        signed = re.search("SignedHeaders=([^,]*)", login)[1].split(";")
        if {name for name in request.headers if name.startswith("x-amz-")} - set(signed):
            raise Refusal(403, b"<Message>There were headers which were not signed</Message>")
        if request.method == "POST" and "uploadId" in request.query and self.mishaps:
            return b"<Error><Code>%b</Code><Message>Oops</Message></Error>" % self.mishaps.pop(0)
        return Reply(b"<UploadId>1</UploadId>", headers={"ETag": "1"})


@pytest.fixture
def storage():
    with Storage() as storage:
        yield storage


@pytest.fixture
def moorage(storage, tmp_path):
    command = Moorage(tmp_path / "home")
    command.env.update(MOORAGE_SNAPSHOTS="s3://bucket", AWS_ENDPOINT_URL=storage.url)
    command.env.update(AWS_ACCESS_KEY_ID="a", AWS_SECRET_ACCESS_KEY="b", AWS_SESSION_TOKEN="c")
    yield command
    command.close()


def test_a_wrong_region_is_corrected(moorage, storage):
    assert moorage.json("snapshots") == []
    assert len(storage.requests) == 2


def test_an_internal_error_under_a_200_is_tried_again(moorage, storage):
    moorage.env["AWS_REGION"] = "eu-west-1"
    box = moorage.sandbox("--provider", "local", "--setup", "head -c 9000000 /dev/urandom >large")
    storage.mishaps = [b"InternalError", b"InvalidPart"]
    assert b"Oops" in moorage.run("sandbox", "snapshot", box, status=1).stderr
    assert storage.mishaps == []
    storage.mishaps = [b"InternalError"]
    moorage.run("sandbox", "snapshot", box)
