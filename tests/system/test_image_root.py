"""Running in an image on bubblewrap: its settings, being root, and what stays out of reach."""

import io
import tarfile

import pytest
from engines.images import Rootfs
from engines.oci import Image, entry, layer
from testbed import check_testbed, image_with_testbed


@pytest.fixture(scope="module")
def busybox():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
        Rootfs(tar, {})
    return file.getvalue()


@pytest.fixture(params=["overlay", "copy"])
def command(request, any_user):
    any_user.env["MOORAGE_LAYERS"] = request.param
    return any_user


def image(moorage, *layers, **settings):
    return Image(*layers, compression="none", **settings).write_folder(moorage.home.parent / "oci")


def link(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=str(target))


def text(moorage, *args):
    return moorage.run(*args).stdout.decode().strip()


def refusal(moorage, *args):
    result = moorage.run(*args, status=None)
    assert result.returncode != 0
    return result.stderr.decode()


def test_the_images_settings_count_and_a_fork_keeps_them_and_the_root(command, busybox):
    files = layer(entry("app/main", b"old\n"), "tmp/own", "root/.profile", "srv/data/file")
    name = image(command, busybox, files, Env=["PATH=/x:/bin", "A=b c"], WorkingDir="/app/")
    source = command.sandbox("--image", name)
    command.sh(source, "echo new >main; echo >/etc/added; touch ~/note; rm /usr/bin/vi")
    image(command, busybox, Env=["A=other"])
    fork = text(command, "sandbox", "fork", source)
    said = command.sh(fork, 'echo "$(id -u) $PWD $HOME $PATH $A"; cat main; ls -A /tmp ~')
    assert said.split() == "0 /app /root /x:/bin b c new /root: .profile note /tmp: own".split()
    command.sh(fork, "test -e /etc/added && test ! -L /usr/bin/vi")
    assert command.sh(fork, "stat -c %a / /tmp") == "755\n1777\n"


@pytest.mark.parametrize("layers", ["overlay", "copy"])
def test_the_workspace_can_be_the_images(moorage, tmp_path, layers):
    moorage.env["MOORAGE_LAYERS"] = layers
    name = image(moorage, image_with_testbed(tmp_path / "testbed.tar").read_bytes())
    check_testbed(moorage, ["--image", name], tmp_path / "project")


def test_sandboxes_of_an_image_share_its_baseline_and_no_change(moorage, tmp_path):
    moorage.env["MOORAGE_LAYERS"] = "overlay"
    name = image(moorage, image_with_testbed(tmp_path / "testbed.tar").read_bytes())
    for word in ("first", "second"):
        sandbox = moorage.sandbox("--image", name, "--workspace", "/testbed")
        own = moorage.home / "sandboxes" / sandbox.split("/")[1]
        assert (own / "state/baseline").is_dir() and not any((own / "state/baseline").iterdir())
        assert text(moorage, "diff", sandbox) == ""
        moorage.sh(sandbox, f"echo {word} >{word}")
        patch = text(moorage, "diff", sandbox)
        assert patch.count("diff --git") == 1 and f"+{word}" in patch


def test_roots_work_succeeds_and_no_file_is_the_machines_roots(any_user, busybox):
    sandbox = any_user.sandbox("--image", image(any_user, busybox))
    any_user.sh(
        sandbox,
        """set -e; echo kept >file; chown 1000:1000 file; chmod 0 file; cat file
        mknod device c 1 3; httpd -p 127.0.0.1:80; unshare -Ur true
        ! chown 0:0 missing""",
    )
    folder = any_user.home / "sandboxes" / sandbox.split("/")[1]
    assert 0 not in {path.lstat().st_uid for path in (folder / "root").rglob("*")}


def test_root_in_an_image_has_no_hold_on_the_keeper_or_the_host(any_user, busybox):
    sandbox = any_user.sandbox("--image", image(any_user, busybox), "--max-processes", "40")
    assert any_user.sh(sandbox, "grep CapBnd /proc/self/status").split()[1] == "0000000080000002"
    for denied in (
        "cat /proc/1/environ",
        "ls /proc/1/root/",
        "cat /proc/1/fd/8",
        "mount -o remount,rw /opt/moorage/agents",
        "touch /opt/moorage/agents/file",
        "echo name >/proc/sys/kernel/domainname",
        "ls /mnt/root /usr/share",
    ):
        assert any_user.sh(sandbox, f"({denied}) >/dev/null 2>&1 || echo denied") == "denied\n"
    assert any_user.sh(sandbox, "kill -9 1; ulimit -H -u") == "40\n"
    points = any_user.sh(sandbox, "cut -d' ' -f5 /proc/self/mountinfo").split()
    assert {point for point in points if not point.startswith(("/dev", "/proc"))} == {
        *("/", "/etc/hosts", "/etc/resolv.conf", "/var/lib/moorage", "/opt/moorage/agents")
    }


def test_links_in_an_image_lead_no_mount_to_the_host(any_user, busybox):
    outside, shared = any_user.home.parent / "outside", any_user.home.parent / "shared"
    for folder in (outside, shared):
        folder.mkdir()
        folder.chmod(0o777)
    (shared / "file").write_text("shared\n")
    links = layer(f"{str(outside)[1:]}/", link("opt", outside), link("etc/hosts", outside / "h"))
    name = image(any_user, busybox, links)
    sandbox = any_user.sandbox("--image", name, "--mount", f"{shared}:/opt/data")
    assert any_user.sh(sandbox, "cat /opt/data/file; grep -c localhost /etc/hosts") == "shared\n2\n"
    assert list(outside.iterdir()) == []


def test_the_images_loader_settings_do_not_reach_the_keeper(moorage, busybox):
    name = image(moorage, busybox, Env=["LD_DEBUG=libs"])
    sandbox = moorage.sandbox("--image", name)
    assert moorage.sh(sandbox, "echo $LD_DEBUG") == "libs\n"
    assert (moorage.home / "sandboxes" / sandbox.split("/")[1] / "keeper.log").read_text() == ""


def test_what_cannot_work_is_refused_with_the_cause(moorage, busybox):
    create = ("sandbox", "create", "--image")
    assert "the image has no /bin/sh" in refusal(moorage, *create, image(moorage, layer("file")))
    name = image(moorage, busybox)
    assert "needs /proc/x" in refusal(moorage, *create, name, "--workspace", "/proc/x")
    assert moorage.json("sandbox", "ls") == []


def test_a_folder_is_copied_into_an_image_again_and_again(command, busybox):
    name, folder = image(command, busybox), command.home.parent / "project"
    (folder / "lib").mkdir(parents=True)
    for version in "12":
        (folder / "lib" / "a").write_text(version)
        sandbox = command.sandbox("--image", name, "--copy", folder)
        assert command.sh(sandbox, "echo >>lib/a; cat lib/a; stat -c %u lib/a") == f"{version}\n0\n"
