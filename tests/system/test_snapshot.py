"""Snapshots, reverts and forks, in a folder and in MinIO."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import AGENT, ROOT, wait_until
from pieces import index_of, stored_files
from trees import describe_tree, make_awkward_tree

SECRET = "it's a\nlong s3cret"


def snapshot(moorage, box, *args, **options):
    return moorage.run("sandbox", "snapshot", box, *args, **options).stdout.decode().strip()


def archive_of(moorage, id):
    return moorage.home / "snapshots" / f"{id}.tar.gz"


def test_it_restores_on_another_provider_with_its_diff(moorage, provider, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "a.txt").write_text("one\n")
    tree = make_awkward_tree(tmp_path / "tree")
    box = moorage.sandbox("--provider", provider, "--copy", tmp_path / "project")
    moorage.run("cp", tree, f"{box}:{moorage.sh(box, 'printf %s ~')}")
    moorage.sh(box, "echo two >>a.txt; ln a.txt same.txt")
    patch, id = moorage.run("diff", box).stdout, snapshot(moorage, box)
    moorage.run("sandbox", "rm", box)
    assert index_of(moorage, id)["version"] == 2

    other = "local" if provider == "bubblewrap" else "bubblewrap"
    box = moorage.sandbox("--provider", other, "--from-snapshot", id)
    assert b"+two" in patch
    assert moorage.run("diff", box).stdout == patch
    moorage.run("cp", f"{box}:{moorage.sh(box, 'printf %s ~')}/tree", tmp_path / "out")
    assert describe_tree(tmp_path / "out") == describe_tree(tree)
    moorage.sh(box, "rm a.txt; touch ~/tree/run")
    moorage.run("sandbox", "revert", box, id)
    assert moorage.run("diff", box).stdout == patch


def test_it_holds_no_secret_login_or_mount(moorage, tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "file").write_text("the host's")
    mount = f"{tmp_path}/shared:/workspace/a/b [c]:rw"
    box = moorage.sandbox("--secret", "TOKEN", "--mount", mount, env={"TOKEN": SECRET})
    moorage.sh(
        box,
        "mkdir ~/.codex-file; echo login >~/.codex-file/auth.json; echo kept >~/.codex-file/log;"
        '{ head -c 262140 /dev/zero; printf %s "$TOKEN"; echo end; } >leak',
    )
    taken = moorage.run("sandbox", "snapshot", box)
    id = taken.stdout.decode().strip()
    assert b"workspace/leak" in taken.stderr
    files = stored_files(moorage, id)
    assert b"workspace/leak\0\0002 262140 0\n\0" in files.pop("contents")
    assert files == {
        "home/.codex-file/log": b"kept\n",
        "workspace/leak": bytes(262140) + b"*" * len(SECRET) + b"end\n",
    }

    twin = moorage.run("sandbox", "fork", box).stdout.decode().strip()
    assert moorage.sh(twin, 'cat a/*/file; printf %s "$TOKEN"') == "the host's" + SECRET
    moorage.sh(box, "mv a moved")
    moorage.run("sandbox", "revert", box, id)
    assert (tmp_path / "shared" / "file").read_text() == "the host's"
    assert moorage.sh(box, 'cat ~/.codex-file/*; printf %s "$TOKEN"') == "login\nkept\n" + SECRET


def test_a_revert_ends_the_turn_and_the_session_goes_on(moorage):
    box = moorage.sandbox("--provider", "local")
    bystander = moorage.sandbox("--provider", "local")
    pid = moorage.sh(bystander, "setsid sleep 600 >/dev/null 2>&1 & echo $!").strip()
    agent = ["--session", "s", "--sandbox", box, "--agent-command", AGENT]
    moorage.run("run", *agent, "say hello")
    id = snapshot(moorage, box)
    turn = moorage.start("run", "--session", "s", "say waiting; hang")
    wait_until(lambda: b'"waiting' in moorage.run("events", "s", "--json").stdout)
    moorage.run("sandbox", "revert", box, id)
    assert turn.wait(60) == 1
    assert b"reverted" in turn.stderr.read()
    assert b"again" in moorage.run("run", "--session", "s", "say again").stdout
    assert b"sleep" in Path(f"/proc/{pid}/cmdline").read_bytes()


def test_a_sandbox_made_from_a_tenants_snapshot_is_that_tenants(moorage):
    id = snapshot(moorage, moorage.sandbox("--tenant", "acme"))
    box = moorage.sandbox("--from-snapshot", id, "--key", "k")
    assert box in [info["id"] for info in moorage.json("sandbox", "ls", "--tenant", "acme")]
    assert moorage.sandbox("--from-snapshot", id, "--key", "k") == box


def test_a_bad_snapshot_changes_nothing(moorage):
    box = moorage.sandbox("--tenant", "acme", "--setup", "echo old >file")
    id = snapshot(moorage, box)
    moorage.sh(box, "echo new >file")
    create = ["sandbox", "create", "--from-snapshot", id]
    assert b"no snapshot" in moorage.run(*create, "--tenant", "other", status=1).stderr
    archive_of(moorage, id).write_bytes(archive_of(moorage, id).read_bytes()[:-1] + b"\1")
    assert b"damaged" in moorage.run("sandbox", "revert", box, id, status=1).stderr
    assert b"damaged" in moorage.run(*create, status=1).stderr
    assert moorage.sh(box, "cat file") == "new\n"
    assert len(moorage.json("sandbox", "ls")) == 1


def test_a_flood_of_secrets_is_refused(moorage):
    box = moorage.sandbox("--secret", "TOKEN", env={"TOKEN": SECRET})
    state = moorage.home / "sandboxes" / box.partition("/")[2]
    (secrets,) = state.glob("*/secrets/*")
    secrets.write_text("".join(f"export 'A=value-{n}'\n" for n in range(300_000)))
    failure = moorage.run("sandbox", "snapshot", box, status=1, timeout=30)
    assert b"secrets to mask" in failure.stderr


def test_a_mounted_workspace_is_never_cleared(moorage, tmp_path):
    id = snapshot(moorage, moorage.sandbox())
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "file").touch()
    box = moorage.sandbox("--mount", f"{tmp_path}/project:/workspace:rw")
    assert b"is a mount" in moorage.run("sandbox", "revert", box, id, status=1).stderr
    assert (tmp_path / "project" / "file").exists()


MINIO = shutil.which("minio", path=f"{ROOT}/build/tools/minio/bin:{os.environ['PATH']}")
S3 = {
    "MOORAGE_SNAPSHOTS": "s3://bucket/my team/ü+",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9000",
    "AWS_ACCESS_KEY_ID": "test-user",
    "AWS_SECRET_ACCESS_KEY": "test/pass+word",
}


@pytest.mark.slow
@pytest.mark.skipif(not MINIO, reason="MinIO is missing: run `ci/setup all`")
def test_s3(request, moorage, tmp_path):
    """Runs itself again in a network namespace of its own, where it starts MinIO."""
    if "PRIVATE_NETWORK" not in os.environ:
        walls = "bwrap --dev-bind / / --unshare-net --unshare-pid --proc /proc --die-with-parent"
        again = [sys.executable, "-m", "pytest", "-q", "-m", "slow", f"{__file__}::test_s3"]
        again += ["--basetemp", tmp_path / "inner"]
        subprocess.run([*walls.split(), "--setenv", "PRIVATE_NETWORK", "1", *again], check=True)
        return
    (tmp_path / "data" / "bucket").mkdir(parents=True)
    settings = {
        "MINIO_ROOT_USER": S3["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": S3["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "HOME": str(tmp_path),
    }
    serve = [MINIO, "server", "--address", "127.0.0.1:9000", tmp_path / "data"]
    request.addfinalizer(subprocess.Popen(serve, env=settings).kill)
    moorage.env.update(S3)
    wait_until(lambda: moorage.run("snapshots", status=None).returncode == 0, 90)

    box = moorage.sandbox("--provider", "local", "--setup", "head -c 20000000 /dev/urandom >large")
    moorage.sh(box, "echo small >small")
    whole, part = snapshot(moorage, box, "--tag", "v1"), snapshot(moorage, box, "--path", "small")
    assert [info["id"] for info in moorage.json("snapshots")] == [whole, part]
    assert moorage.json("snapshots", "--tag", "v1")[0]["size"] > 16 << 20
    restored = moorage.sandbox("--provider", "local", "--from-snapshot", whole)
    assert moorage.sh(restored, "sha256sum *") == moorage.sh(box, "sha256sum *")
    assert not (moorage.home / "snapshots").exists()
    moorage.sh(box, "echo changed >small")
    heir = snapshot(moorage, box)
    assert moorage.json("snapshots")[-1]["added"] < 10_000

    refused = moorage.run("snapshots", env={"AWS_SECRET_ACCESS_KEY": "wrong-word"}, status=1).stderr
    assert b"signature" in refused
    assert b"wrong-word" not in refused
    elsewhere = {"MOORAGE_SNAPSHOTS": "s3://missing"}
    assert b"bucket" in moorage.run("sandbox", "snapshot", box, env=elsewhere, status=1).stderr
    moorage.run("snapshots", "rm", whole, part, part)
    moorage.run("sandbox", "revert", restored, heir)
    assert moorage.sh(restored, "sha256sum *") == moorage.sh(box, "sha256sum *")
    moorage.run("snapshots", "rm", heir)
    assert not list((tmp_path / "data" / "bucket").rglob("xl.meta"))
    assert moorage.json("snapshots") == []
    assert b"no snapshot" in moorage.run("sandbox", "revert", box, whole, status=1).stderr
