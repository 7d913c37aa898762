"""Images from registries: the stand-in for logins and faults, and then the real one."""

import json
import random
import subprocess
import threading

import pytest
from conftest import wait_until
from engines.oci import MACHINE, TYPE, entry, layer
from engines.private_host import PrivateHost, Unavailable
from engines.registry import IDENTITY_TOKEN, LOGIN, PASSWORD, ImageRegistry, RealRegistry
from sample_images import image_of, layer_count, read, refusal, start

ALWAYS = ("--option", "pull=always")


@pytest.fixture
def registry():
    with ImageRegistry("none") as server:
        yield server


def saying(text, padding=0, **options):
    noise = random.Random(0).randbytes(padding)
    return image_of(layer(entry("file", text.encode()), entry("noise", noise)), **options)


def top(image):
    return image.layers[-1]["digest"]


def log_in(moorage, host, **login):
    (folder := moorage.home.parent / ".docker").mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"auths": {host: login}}))


def redirect(place):
    return lambda request: request.reply(307, b"", {"Location": place})


def test_a_tag_is_asked_for_again_only_if_pull_is_always(moorage, registry):
    name = registry.publish(first := saying("first"))
    assert "has not been pulled" in refusal(moorage, name, "--option", "pull=never")
    assert "pull must be" in refusal(moorage, name, "--option", "pull=often")
    assert registry.requests == []
    done = moorage.run("sandbox", "create", "--image", name)
    assert f"{top(first)[7:19]}: Pull complete" in done.stderr.decode()
    registry.publish(saying("second"))
    registry.requests.clear()
    assert read(moorage, name.removesuffix(":latest"), "/file") == "first"
    assert registry.requests == []
    assert read(moorage, name, "/file", *ALWAYS) == "second"
    assert registry.asked_for(first.layers[0]["digest"]) == []
    assert read(moorage, name, "/file", "--option", "pull=never") == "second"
    assert read(moorage, f"{name}@{first.manifest()['digest']}", "/file") == "first"
    stacks = [path.read_text() for path in moorage.home.glob("layers/cache/*")]
    assert len(stacks) == 5 and not any('"boot":"' in stack for stack in stacks)
    assert "HTTP 404: manifest unknown" in refusal(moorage, f"{registry.host}/team/tools:other")


def test_a_mistake_in_a_name_is_explained(moorage, registry):
    name = f"{registry.host}/team/deb"
    for wrong, words in (
        (f"https://{name}:v1", "leave out https://"),
        (f"docker://{name}:v1", "leave out docker://"),
        (f"{registry.host}/Team/deb:v1", "must be in lower case"),
        (f"{name}:v1/", "must not end with /"),
        (f"{name}:v+1", "its tag must"),
        (f"{name}@v1", "sha256:"),
        (f"{registry.host}/team//deb", "its repository must"),
        ("localhost:port/deb", "its registry must"),
    ):
        said = refusal(moorage, wrong)
        assert words in said and said.count(wrong) == 1
    assert "latest was assumed" in refusal(moorage, name)
    assert "assumed" not in refusal(moorage, f"{name}:latest")


@pytest.mark.parametrize(
    ("auth", "login"),
    [
        ("basic", {"auth": LOGIN}),
        ("token", {"auth": LOGIN}),
        ("token", {"identitytoken": IDENTITY_TOKEN}),
    ],
)
def test_a_private_image_needs_the_docker_login(moorage, registry, auth, login):
    registry.auth = auth
    name = registry.publish(saying("private"))
    assert f"docker login {registry.host}" in refusal(moorage, name)
    log_in(moorage, registry.host, auth="d3Jvbmc6d3Jvbmc=")
    assert "HTTP 401" in refusal(moorage, name)
    log_in(moorage, registry.host, **login)
    assert read(moorage, name, "/file") == "private"
    secrets = [f"-e{secret}" for secret in (PASSWORD, LOGIN, IDENTITY_TOKEN)]
    assert subprocess.run(["grep", "-rqF", *secrets, moorage.home]).returncode == 1


def test_a_token_that_expires_in_mid_pull_is_renewed_once(moorage, registry):
    def expire(request):
        registry.token = "second"
        request.serve()

    registry.auth = "anonymous"
    name = registry.publish(image := saying("renewed"))
    registry.faults[image.config["digest"]] = [expire]
    assert read(moorage, name, "/file") == "renewed"
    assert len(registry.asked_for("token")) == 2


def test_a_redirect_to_another_host_goes_without_the_login(moorage, registry):
    registry.auth = "basic"
    log_in(moorage, registry.host, auth=LOGIN)
    name = registry.publish(image := saying("moved"))
    with ImageRegistry("none") as storage:
        storage.publish(image)
        registry.faults[top(image)] = [
            redirect(f"../nearby/{top(image)}"),
            redirect(f"http://{storage.host}/{top(image)}?signature=1"),
        ]
        assert read(moorage, name, "/file") == "moved"
    assert [headers["Authorization"] for headers in storage.asked_for(top(image))] == [None]


def test_plain_http_goes_only_to_loopback(moorage, registry):
    """0.0.0.0 is not a loopback address, and yet would lead to this same server."""
    elsewhere = f"http://0.0.0.0:{registry.server_port}"
    name = registry.publish(image := saying("plain"))
    registry.faults[top(image)] = [redirect(f"{elsewhere}/far")]
    assert "only HTTPS" in refusal(moorage, name)
    registry.faults[top(image)] = [redirect(f"./{top(image)}")] * 11
    assert "redirects more than 10" in refusal(moorage, name)
    registry.auth, registry.realm = "token", f"{elsewhere}/token"
    log_in(moorage, registry.host, auth=LOGIN)
    assert "only HTTPS" in refusal(moorage, name)
    assert registry.asked_for("far") == registry.asked_for("token") == []


def test_an_index_gives_the_image_for_this_machine(moorage, registry):
    def listed(machine, variant="", **more):
        registry.publish(image := saying(f"{machine}{variant}"))
        platform = {"os": "linux", "architecture": machine, "variant": variant}
        return {**image.manifest(), "platform": platform, **more}

    attestation = listed(MACHINE, annotations={"vnd.docker.reference.type": "attestation-manifest"})
    others = [{**attestation, "digest": "none"}, listed("mips"), listed(MACHINE, "v99")]
    own = listed(MACHINE)
    name, head = f"{registry.host}/team/tools", {"mediaType": f"{TYPE}index.v1+json"}
    registry.files["latest"] = json.dumps({**head, "manifests": others}).encode()
    assert f"only for linux/mips, linux/{MACHINE}/v99" in refusal(moorage, name)
    registry.files["latest"] = json.dumps({**head, "manifests": [*others, own]}).encode()
    assert read(moorage, name, "/file") == MACHINE


@pytest.mark.parametrize("part", ["manifest", "config", "layer"])
def test_what_has_the_wrong_digest_is_refused(moorage, registry, part):
    name = registry.publish(image := saying("right"))
    wrong = {"manifest": image.manifest(), "config": image.config, "layer": image.layers[1]}[part]
    registry.files[wrong["digest"]] = image.blobs[wrong["digest"]].replace(b" ", b"\t")[:-1] + b"}"
    name += f"@{image.manifest()['digest']}"
    assert f"should have the digest {wrong['digest']}" in refusal(moorage, name)
    registry.publish(image)
    assert read(moorage, name, "/file") == "right"


def test_a_layer_is_no_longer_than_it_says_and_never_foreign(moorage, registry):
    name = registry.publish(image := saying("long"))
    registry.files[top(image)] += b"more"
    assert "sent more than" in refusal(moorage, name)
    image.layers[1]["urls"] = [f"http://{registry.host}/foreign"]
    registry.publish(image)
    del registry.files[top(image)]
    assert "foreign layer" in refusal(moorage, name)
    assert registry.asked_for("foreign") == []


def test_a_pull_outlasts_cuts_and_limits(moorage, registry):
    name = registry.publish(image := saying("whole", 100_000))
    registry.faults["latest"] = [
        lambda request: request.refuse(429, "TOOMANYREQUESTS", "slow down"),
        lambda request: request.serve(stop=10),
    ]
    registry.faults[top(image)] = [
        lambda request: request.serve(stop=30_000),
        lambda request: request.refuse(503, "UNAVAILABLE", "later"),
        lambda request: request.serve(stop=10_000, ranges=False),
        lambda request: request.serve(stop=40_000),
    ]
    assert read(moorage, name, "/file") == "whole"
    ranges = [headers["Range"] for headers in registry.asked_for(top(image))]
    assert ranges == [None, "bytes=30000-", "bytes=30000-", "bytes=10000-", "bytes=50000-"]
    for_long = {"Retry-After": "3600"}
    registry.faults["latest"] = [lambda request: request.refuse(429, "", "too many", **for_long)]
    assert "limits pulls" in refusal(moorage, name, *ALWAYS)


@pytest.mark.parametrize("is_damaged", [False, True])
def test_the_next_host_resumes_a_killed_pull(moorage, registry, is_damaged):
    def stall(request):
        request.serve(stop=1_500_000)
        killed.wait(60)

    def downloads():
        return list(moorage.home.glob("layers/downloads/*"))

    killed = threading.Event()
    name = registry.publish(image := saying("resumed", 2_000_000))
    registry.faults[top(image)] = [stall]
    host = moorage.start("sandbox", "create", "--image", name)
    wait_until(lambda: layer_count(moorage) == 1 and len(downloads()) == 1)
    wait_until(lambda: downloads()[0].stat().st_size >= 1 << 20)
    host.kill()
    host.wait()
    killed.set()
    size = downloads()[0].stat().st_size
    if is_damaged:
        downloads()[0].write_bytes(bytes(size))
    assert read(moorage, name, "/file") == "resumed"
    ranges = [headers["Range"] for headers in registry.asked_for(top(image))]
    assert ranges == [None, f"bytes={size}-"] + [None] * is_damaged
    assert len(registry.asked_for(image.layers[0]["digest"])) == 1 and downloads() == []


def test_layers_download_at_the_same_time(moorage, registry):
    def with_the_others(request):
        together.wait(30)
        request.serve()

    together = threading.Barrier(3)
    name = registry.publish(image := image_of(layer("a"), layer("b")))
    registry.faults = {packed["digest"]: [with_the_others] for packed in image.layers}
    start(moorage, name)
    assert not together.broken


def test_racing_hosts_make_each_layer_once(moorage, registry):
    images = {tag: saying(tag) for tag in "ab"}
    names = [registry.publish(image, tag) for tag, image in images.items()] * 2
    moorage.run("sandbox", "ls")
    hosts = [moorage.start("sandbox", "create", "--image", name) for name in names]
    sandboxes = [host.communicate()[0].decode().strip() for host in hosts]
    assert [moorage.sh(sandbox, "cat /file") for sandbox in sandboxes] == list("abab")
    assert layer_count(moorage) == 3
    assert [len(registry.asked_for(top(image))) for image in images.values()] == [1, 1]


@pytest.mark.slow
def test_the_real_registry_with_and_without_tls_and_tokens(moorage):
    try:
        with PrivateHost() as host, host.network(), ImageRegistry("token") as tokens:
            name = RealRegistry(host).push(saying("plain", compression="zstd"))
            assert read(moorage, name, "/file") == "plain"
            assert "manifest unknown" in refusal(moorage, f"{name}-not")

            secure = RealRegistry(host, 5001, tokens.realm)
            tokens.token = secure.token("pull")
            name = secure.push(saying("secure"))
            assert "certificate" in refusal(moorage, name)
            moorage.env["MOORAGE_CA_FILE"] = str(secure.ca_file)
            assert "docker login" in refusal(moorage, name)
            log_in(moorage, secure.host, auth=LOGIN)
            assert read(moorage, name, "/file") == "secure"
    except Unavailable as reason:
        pytest.skip(str(reason))
