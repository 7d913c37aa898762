"""Images from folders and saved files, and what their layers mean."""

import gzip
import json
import os
import random
import subprocess
import tarfile

import pytest
from conftest import wait_until
from engines.oci import MACHINE, Image, blob_path, compress, digest, entry, layer, saved
from sample_images import base, image_of, layer_count, read, refusal, start


@pytest.fixture(params=["overlay", "copy"])
def command(request, any_user):
    any_user.env["MOORAGE_LAYERS"] = request.param
    return any_user


def in_folder(moorage, *layers, **options):
    return image_of(*layers, **options).write_folder(moorage.home.parent / "image")


def listing(moorage, sandbox, folder):
    return moorage.sh(sandbox, f"cd {folder}; find . -mindepth 1 | cut -c3- | sort").split()


def test_whiteouts_delete_only_what_lies_below(command):
    first = layer(
        *"t/gone t/stays t/tree/a/b t/late/old t/late/sub/old t/again/old t/same t/x/old".split(),
        *"t/to-file/old t/to-folder".split(),
    )
    second = layer(
        *"t/.wh.gone t/.wh.tree t/late/sub/new t/late/.wh..wh..opq t/.wh.again t/again/new".split(),
        *"t/same t/.wh.same t/fresh/.wh.nothing t/to-file t/to-folder/ t/x t/x/".split(),
        *".wh..wh.plnk/1 t/.wh.odd/inside".split(),
    )
    sandbox = start(command, in_folder(command, first, second, layer("t/tree/back")))
    assert listing(command, sandbox, "/t") == sorted(
        "again again/new fresh late late/sub late/sub/new same stays to-file to-folder".split()
        + "tree tree/back x".split()
    )
    assert command.sh(sandbox, "ls -A /t/fresh; ls -a / | grep -c wh || true") == "0\n"


def change_at_random(rng, folder, path):
    """Changes a model, in which a file is None, and gives the entries that say so."""
    entries = [path] * rng.randrange(2)
    for name in (*"abc", ".wh..opq"):
        if rng.random() < 0.15:
            entries.append(f"{path}.wh.{name}")
            for gone in "abc" if len(name) > 1 else name:
                folder.pop(gone, None)
    for name in rng.sample("abc", rng.randrange(4)):
        if path.count("/") == 4 or rng.random() < 0.2:
            folder[name] = None
            entries.append(path + name)
        else:
            folder[name] = folder.get(name) or {}
            entries += change_at_random(rng, folder[name], f"{path}{name}/")
    return entries or [path]


def paths_in(folder):
    for name, inner in folder.items():
        yield name
        yield from (f"{name}/{path}" for path in paths_in(inner or {}))


def test_random_layers_in_any_order_give_what_a_model_does(command):
    for seed in range(4):
        rng, model = random.Random(seed), {}
        changes = [change_at_random(rng, model, "t/") for _ in range(12)]
        layers = [layer(*rng.sample(entries, len(entries))) for entries in changes]
        sandbox = start(command, in_folder(command, *layers))
        assert listing(command, sandbox, "/t") == sorted(paths_in(model)), seed


def test_a_layer_can_hide_all_that_is_below_it(moorage):
    image = Image(layer("old/file", "usr/old"), layer(".wh..wh..opq"), base())
    sandbox = start(moorage, image.write_folder(moorage.home.parent / "image"))
    assert moorage.sh(sandbox, "ls / /usr | grep -c old || true") == "0\n"


def test_entries_land_where_they_would_inside(command):
    first = layer(
        entry("t/original", b"below", mode=0o750, mtime=1234),
        *("t/rooted -> /t/real", "t/near -> ../t/./real", "t/real/", "t/link -> original"),
    )
    second = layer(
        *("tmp/file", "lib/merged", "t/rooted/a", "t/near/b", "/t/absolute", "./t/./dotted"),
        *("t/copy => t/original", "t/other-link => /t/link", "t/original => t/original"),
        *(entry("t/twice", b"1"), entry("t/twice", b"2"), "t/twin => ./t/twice"),
        *("t/swap/deep/file", entry("t/swap", b"file")),
        entry("t/shut/", mode=0),
        entry("t/shut/file", b"shut", mode=0),
        entry("t/setuid", mode=0o6755, pax_headers={"SCHILY.xattr.user.overlay.opaque": "y"}),
        entry("t/device", type=tarfile.CHRTYPE, devmajor=1, devminor=3),
        entry("t/pipe", type=tarfile.FIFOTYPE),
        entry(os.fsdecode(b"t/real/caf\xe9"), b"latin"),
        *(entry("t/Főtanú", b"utf8"), "t/accented -> Főtanú"),
    )
    sandbox = start(command, in_folder(command, first, second))
    script = """cd /t; ls /usr/lib/merged real/a real/b absolute dotted >/dev/null || exit
        [ ! -e device ] && [ ! -e pipe ] && [ twice -ef twin ] || exit
        cat copy other-link twin swap shut/file accented real/"$(printf 'caf\\351')"; echo
        stat -c '%a %Y' copy; stat -c %a setuid"""
    assert command.sh(sandbox, script) == "belowbelow2fileshututf8latin\n750 1234\n755\n"
    modes = {path.stat().st_mode for path in command.home.glob("layers/*/root/tmp")}
    assert modes == {0o41777}
    assert not any(os.listxattr(path) for path in command.home.glob("layers/*/root/t/setuid"))


def test_a_sparse_file_takes_no_room(moorage, tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.seek(50 << 20)
        file.write(b"middle")
        file.truncate(100 << 20)
    tar = subprocess.check_output(["tar", "-cS", "sparse"], cwd=tmp_path)
    sandbox = start(moorage, in_folder(moorage, tar))
    assert moorage.sh(sandbox, "md5sum </sparse").encode() == subprocess.check_output(
        "md5sum <sparse", shell=True, cwd=tmp_path
    )
    assert int(moorage.sh(sandbox, "stat -c %b /sparse")) < 4096


def test_no_link_leads_a_layer_outside(moorage, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").write_text("kept")
    links = [
        f"rooted -> {outside}",
        f"climbing -> {'../' * 30}{outside}",
        f"file -> {outside}/kept",
    ]
    uses = ["rooted/a", "climbing/b", "rooted/.wh.kept", "climbing/.wh..wh..opq", "file"]
    for layers in ([layer(*links, *uses)], [layer(*links), layer(*uses)]):
        start(moorage, in_folder(moorage, *layers))
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"kept": "kept"}
    assert len(list(moorage.home.glob(f"layers/*/root{outside}/[ab]"))) == 4
    for hard_link in (f"stolen => {outside}/kept", "stolen => rooted/kept"):
        assert "no file of the image" in refusal(
            moorage, in_folder(moorage, layer(*links, hard_link))
        )


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["../up"], "leads outside"),
        (["a => ../up"], "leads outside"),
        (["a/.wh..."], "leads outside"),
        (["a/.wh."], "leads outside"),
        (["a -> a", "a/b"], "too many links"),
        (["a", "a/b"], "inside the file"),
        (["a/" * 300], "256 deep"),
        ([("a" * 200 + "/") * 21 + "a"], "4095 bytes"),
    ],
)
def test_a_hostile_layer_is_refused_and_not_kept(moorage, names, words):
    assert words in refusal(moorage, in_folder(moorage, layer(*names)))
    assert layer_count(moorage) == 1


def test_limits_are_refused_before_the_work(moorage):
    huge = tarfile.TarInfo("huge")
    huge.size = 129 << 30
    assert "128 GiB" in refusal(moorage, in_folder(moorage, huge.tobuf() + bytes(4 << 20)))
    assert "more than 128 layers" in refusal(moorage, in_folder(moorage, *[b""] * 128))
    assert "8 MiB" in refusal(moorage, in_folder(moorage, Env=["A=" + "a" * (8 << 20)]))


def test_indexes_too_deep_and_saved_files_too_full_are_refused(moorage, tmp_path):
    image = image_of()
    top = image.manifest()
    for _ in range(6):
        top["platform"] = {"architecture": MACHINE, "os": "linux"}
        top = image.add("index.v1+json", {"schemaVersion": 2, "manifests": [top]})
    image.write_folder(folder := tmp_path / "image")
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [top]}))
    assert "more than 4 deep" in refusal(moorage, f"oci:{folder}")
    (tmp_path / "full.tar").write_bytes(layer(*map(str, range(20_001))))
    assert "more than 20000 files" in refusal(moorage, f"docker-archive:{tmp_path}/full.tar")


def test_an_image_may_have_128_layers(moorage):
    layers = [layer(f"t/{n}") for n in range(125)]
    sandbox = start(moorage, in_folder(moorage, b"", layer(), *layers))
    assert len(listing(moorage, sandbox, "/t")) == 125


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a small disk")
def test_an_image_stops_before_it_fills_the_disk(moorage):
    image = in_folder(moorage, layer(entry("large", b"x" * (40 << 20))))
    moorage.home.mkdir(exist_ok=True)
    script = 'mount -t tmpfs -o size=32m small "$MOORAGE_HOME" && exec "$@"'
    moorage.prefix = ["unshare", "-m", "sh", "-c", script, "sh"]
    assert "would fill the disk" in refusal(moorage, image)
    moorage.prefix = []


@pytest.mark.parametrize("method", ["none", "gzip", "zstd"])
def test_a_layer_must_have_its_digests(moorage, tmp_path, method):
    good, bad = layer(entry("file", b"good")), layer(entry("file", b"evil"))
    image = image_of(good, compression=method)
    name = image.write_folder(tmp_path / "image")
    (tmp_path / "image" / blob_path(image.layers[1]["digest"])).write_bytes(compress(bad, method))
    assert f"should have the digest {image.layers[1]['digest']}" in refusal(moorage, name)
    image.layers[1] = image.add("layer.v1.tar", compress(bad, method))
    assert f"should have the digest {digest(good)}" in refusal(
        moorage, image.write_folder(tmp_path / "image")
    )
    assert read(moorage, in_folder(moorage, good, compression=method), "/file") == "good"


def test_a_folder_may_hold_several_images_that_share_layers(command):
    folder = command.home.parent / "images"
    for tag in ("one", "two"):
        image_of(layer(entry("file", tag.encode()))).write_folder(folder, tag)
    assert "add a colon and one of one, two" in refusal(command, f"oci:{folder}")
    assert "no such image; it has one, two" in refusal(command, f"oci:{folder}:three")
    assert read(command, f"oci:{folder}:one", "/file") == "one"
    assert read(command, f"oci:{folder}:two", "/file") == "two"
    assert layer_count(command) == 3


def test_tenants_share_no_layer(moorage):
    image = in_folder(moorage)
    for tenant in ("a", "b", "a"):
        start(moorage, image, "--tenant", tenant)
    assert layer_count(moorage) == 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_saved_file_is_read_once_and_again_when_it_changes(moorage, tmp_path, pack):
    file = tmp_path / "saved.tar"
    create = ["sandbox", "create", "--image", f"docker-archive:{file}"]
    for text in (b"1", b"2"):
        file.write_bytes(pack(saved({"tools:1": image_of(layer(entry("file", text)))})))
        assert b"Pulling" in moorage.run(*create).stderr
        again = moorage.run(*create)
        assert b"Pulling" not in again.stderr
        assert moorage.sh(again.stdout.decode().strip(), "cat /file").encode() == text


def test_a_saved_file_may_hold_several_images(moorage, tmp_path):
    images = {f"local.test/{n}:latest": image_of(layer(entry("file", n.encode()))) for n in "ab"}
    (file := tmp_path / "saved.tar").write_bytes(saved(images))
    name = f"docker-archive:{file}"
    assert "one of local.test/a:latest, local.test/b:latest" in refusal(moorage, name)
    assert read(moorage, f"{name}:local.test/b", "/file") == "b"
    assert read(moorage, f"{name}:@0", "/file") == "a"


def test_the_older_layout_links_a_layer_that_comes_twice(moorage, tmp_path):
    add, remove = layer(entry("file", b"there")), layer(".wh.file")
    image = image_of(add, remove, add)
    config = image.config["digest"].removeprefix("sha256:") + ".json"
    listed = [{"Config": config, "RepoTags": None, "Layers": [f"{n}/layer.tar" for n in range(4)]}]
    members = [entry(f"{n}/layer.tar", tar) for n, tar in enumerate(image.tars[:3])]
    members += ["3/layer.tar -> ../1/layer.tar", entry(config, image.blobs[image.config["digest"]])]
    file = tmp_path / "saved.tar"
    file.write_bytes(layer(*members, entry("./manifest.json", json.dumps(listed).encode())))
    assert read(moorage, f"docker-archive:{file}", "/file") == "there"


def test_what_is_no_image_is_named_as_such(moorage, tmp_path):
    file = tmp_path / "file"
    assert "No such file" in refusal(moorage, f"docker-archive:{file}")
    assert "not an OCI folder" in refusal(moorage, f"oci:{tmp_path}")
    for content, words in ((base(), "`podman import`"), (b"text" * 200, "not a whole tar")):
        file.write_bytes(content)
        assert words in refusal(moorage, f"docker-archive:{file}")
    assert "only for linux/mips" in refusal(moorage, in_folder(moorage, machine="mips"))


def test_a_relative_path_means_the_image_that_it_first_did(moorage, tmp_path):
    def create(folder, *flags):
        return moorage.sandbox("--network", "none", *flags, cwd=tmp_path / folder)

    boxes = {}
    for folder in ("one", "one:two"):
        (tmp_path / folder).mkdir()
        image_of(layer(entry("file", folder.encode()))).write_folder(tmp_path / folder / "oci")
        boxes[folder] = create(folder, "--image", "oci:oci:@0", "--key", "same")
        assert moorage.sh(boxes[folder], "cat /file") == folder
    assert create(".", "--image", "oci:./one/oci/:@0", "--key", "same") == boxes["one"]
    snapshot = moorage.run("sandbox", "snapshot", boxes["one"]).stdout.decode().strip()
    assert moorage.sh(create("one:two", "--from-snapshot", snapshot), "cat /file") == "one"
    (tmp_path / "one/oci").rename(tmp_path / "one/gone")
    assert create("one", "--image", "oci:./oci:@0", "--key", "same") == boxes["one"]


def test_a_snapshot_says_that_it_lacks_the_rest_of_the_root(moorage):
    said = moorage.run("sandbox", "snapshot", start(moorage, in_folder(moorage))).stderr
    assert b"packages" in said and b"moorage sandbox fork" in said
    assert moorage.run("sandbox", "snapshot", moorage.sandbox()).stderr == b""


def test_a_pull_frees_the_disk_of_what_it_drops_from_the_cache(command):
    command.run("sandbox", "rm", start(command, in_folder(command, layer("dropped"))))
    assert list(command.home.rglob("dropped"))
    command.env["MOORAGE_CACHE_MB"] = "0"
    start(command, in_folder(command, layer("other")))
    wait_until(lambda: not list(command.home.glob("trash/*")))
    assert not list(command.home.rglob("dropped"))


def test_an_image_goes_with_its_last_sandbox_once_the_cache_has_dropped_it(moorage):
    image = in_folder(moorage)
    first, second, third = (start(moorage, image) for _ in range(3))
    moorage.run("sandbox", "rm", first, second)
    moorage.run("reap", env={"MOORAGE_CACHE_MB": "0"})
    assert layer_count(moorage) == 1
    moorage.run("sandbox", "rm", third)
    assert layer_count(moorage) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a small disk")
def test_an_image_in_use_stays_though_it_is_over_a_tenth_of_the_disk(moorage):
    image = in_folder(moorage, layer(entry("large", b"x" * (20 << 20))))
    moorage.home.mkdir(exist_ok=True)
    script = """mount -t tmpfs -o size=128m small "$MOORAGE_HOME" || exit
        for round in 1 2; do "$1" sandbox rm "$("$@")" || exit; done"""
    moorage.prefix = ["unshare", "-m", "sh", "-c", script, "sh"]
    done = moorage.run("sandbox", "create", "--image", image)
    moorage.prefix = []
    assert done.stderr.count(b"Pulling") == 1
