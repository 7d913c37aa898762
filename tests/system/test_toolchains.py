"""What a project's tests need: the host's programs, its toolchains and virtual environments."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import NOBODY, AsNobody
from test_network import stop_keeper


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def test_toolchains_are_read_only_and_leave_logins_behind(moorage, tmp_path):
    selected = tmp_path / ".nvm/versions/node/v9/bin"
    for program in (selected / "node", tmp_path / ".cargo/bin/cargo", tmp_path / "private/tool"):
        program.parent.mkdir(parents=True)
        program.write_text("#!/bin/sh\necho mine\n")
        program.chmod(0o755)
    (tmp_path / ".cargo/credentials.toml").write_text("token")
    path = f"{selected}:{tmp_path}/private:/usr/bin:/bin"
    sandbox = moorage.sandbox("--toolchains", env={"PATH": path})
    script = f"node; cargo; ls -A {tmp_path}/.cargo; ! command -v tool && ! touch {selected}/x"
    assert moorage.sh(sandbox, script) == "mine\nmine\nbin\n"

    line = ("sandbox", "create", "--toolchains")
    assert b"toolchains" in moorage.run(*line, "--provider", "local", status=1).stderr
    assert b"whole home" in moorage.run(*line, env={"NVM_DIR": str(tmp_path)}, status=None).stderr


BUILDS = {
    "pyenv": ("python3 -m venv --without-pip v && v/bin/python -c 'print(\"ok\")'", "ok\n"),
    "rustup": ("cargo new -q --vcs none app && cd app && cargo run -q", "Hello, world!\n"),
    "go": ("echo 'package main; func main() { println(1) }' >m.go && go run m.go 2>&1", "1\n"),
}


@pytest.mark.slow
@pytest.mark.parametrize("manager", BUILDS)
def test_real_toolchains_build_inside(moorage, manager):
    if not shutil.which(manager):
        pytest.skip(f"this machine has no {manager}")
    names = ("PYENV_ROOT", "RUSTUP_HOME", "CARGO_HOME")
    env = {name: os.environ[name] for name in names if name in os.environ}
    sandbox = moorage.sandbox("--toolchains", env={"HOME": str(Path.home()), **env})
    script, printed = BUILDS[manager]
    assert moorage.sh(sandbox, script) == printed
    if manager == "pyenv":
        assert "/versions/" in moorage.sh(sandbox, "python3 -c 'import sys; print(sys.prefix)'")


# Each has part of itself in /etc or /var.
PROGRAMS = {
    "javac": "echo 'class A { public static void main(String[] a) throws Exception { System.out"
    ".print(javax.net.ssl.SSLContext.getDefault().getProtocol()); } }' >A.java && javac A.java"
    " && java A",
    "mvn": "mvn -B -v | head -n 2",
    "php": "php -m",
    "Rscript": "Rscript -e 'cat(sd(1:3))'",
    "kpsewhich": "kpsewhich texmf.cnf",
    "fc-match": "fc-match monospace",
    "openssl": "openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -keyout k | openssl x509"
    " -noout -subject",
    "python3": "python3 -c 'import sitecustomize, mimetypes; print(len(mimetypes.guess_type("
    '"a.odt")[0]))\'',
}


@pytest.mark.slow
@pytest.mark.parametrize("program", PROGRAMS)
def test_what_runs_from_usr_outside_runs_inside(any_user, tmp_path, program):
    if not os.path.exists(f"/usr/bin/{program}"):
        pytest.skip(f"this machine has no {program}")
    env = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": tmp_path}
    script = PROGRAMS[program]
    outside = subprocess.run(script, shell=True, cwd=tmp_path, env=env, capture_output=True)
    if outside.returncode:
        pytest.skip(f"this machine's {program} lacks a part: {outside.stderr[-200:]}")
    assert any_user.sh(any_user.sandbox(), script) == outside.stdout.decode() != ""


SECRET = "dummy-0123456789"
SECRET_SETTINGS = {
    "maven/settings.xml": f"<password>{SECRET}</password>",
    "pip.conf": SECRET,
    "npmrc": SECRET,
    "gitconfig": SECRET,
    "environment": SECRET,
    "R/Renviron.site": f"GITHUB_PAT={SECRET}",
    "java-0/management/jmxremote.password": f"monitor {SECRET}",
    "java-0/net.properties": f"http.proxyPassword = {SECRET}",
    "php/0/cli/conf.d/cache.ini": f"session.save_path=redis://me:{SECRET}@cache.example.com",
}


@pytest.mark.parametrize("powers", [[], ["setpriv", "--bounding-set=-sys_admin"]], ids=len)
def test_no_secret_comes_with_the_settings(moorage, tmp_path, powers):
    if os.geteuid() != 0:
        pytest.skip("only root can lay files over /etc")
    etc = tmp_path / "etc"
    for name, text in SECRET_SETTINGS.items():
        write(etc / name, text)
    write(etc / "java-0/private.cfg", SECRET, 0o600)
    write(etc / "java-0/plain.cfg", "# password=example\npassword=\nplain=yes\n")
    (etc / "java-0/link").symlink_to("/etc/npmrc")
    overlay = f'mount -t overlay -o lowerdir={etc}:/etc overlay /etc && exec "$@"'
    moorage.prefix = ["unshare", "--mount", "sh", "-c", overlay, "sh", *powers]
    sandbox = moorage.sandbox()
    assert moorage.sh(sandbox, f"grep -Rls {SECRET} /etc --exclude-dir=alternatives; :") == ""
    assert moorage.sh(sandbox, "tail -n 1 /etc/java-0/plain.cfg") == "plain=yes\n"


def test_sandboxes_share_their_settings_until_those_change(moorage, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can lay files over /etc")
    write(setting := tmp_path / "vim/site.el", "one\n")
    if not os.path.exists("/etc/vim"):
        pytest.skip("this machine has no /etc/vim to lay a folder over")
    cover = f'mount --bind {setting.parent} /etc/vim && exec "$@"'
    moorage.prefix = ["unshare", "--mount", "sh", "-c", cover, "sh"]

    def sets():
        for path in (found := set((moorage.home / "system").iterdir())):
            os.utime(path, (0, 0))  # a new one is spared
        return found

    first, second = moorage.sandbox(), moorage.sandbox()
    [old] = sets()
    setting.write_text("two\n")
    assert moorage.sh(moorage.sandbox(), "cat /etc/vim/site.el") == "two\n"
    assert moorage.sh(first, "cat /etc/vim/site.el") == "one\n"
    moorage.run("sandbox", "rm", first, second)
    assert old in sets()
    setting.write_text(f"token={SECRET}\n")
    write(setting.with_name("new.el"), "")
    assert moorage.sh(moorage.sandbox(), "ls /etc/vim") == "new.el\n"
    assert len(sets() - {old}) == len(sets()) == 2


def test_a_mount_in_etc_is_that_sandboxs_alone(any_user):
    write(file := any_user.home.parent / "settings.xml", "mine\n")
    before = any_user.sandbox()
    sandbox = any_user.sandbox("--mount", f"{file}:/etc/tool/settings.xml")
    for _ in range(2):
        script = "cat /etc/tool/settings.xml; id -un; touch /etc/x /etc/tool/x || echo read-only"
        assert any_user.sh(sandbox, script) == "mine\nagent\nread-only\n"
        stop_keeper(any_user, sandbox)
    for other in (before, any_user.sandbox()):
        any_user.sh(other, "! test -e /etc/tool")


def test_var_tmp_is_the_sandboxs_own_and_lasts(any_user):
    sandbox = any_user.sandbox()
    any_user.sh(sandbox, "mkdir /var/tmp/x /tmp/x")
    stop_keeper(any_user, sandbox)
    assert any_user.sh(sandbox, "ls /var/tmp") == "x\n"


@pytest.mark.parametrize("options", ["", "--toolchains", "--provider=local"])
def test_npm_installs_programs_in_the_home(moorage, options):
    node = Path(shutil.which("node")).resolve().parents[1]
    if node != Path("/usr") and options != "--provider=local":
        pytest.skip("this machine's Node is not in /usr")
    script = """echo '{"name": "hi", "version": "1.0.0", "bin": "hi.js"}' >package.json
        printf '#!/usr/bin/env node\\nconsole.log("hi")' >hi.js
        npm install -g --offline . >&2 && hi && [ "$(command -v hi)" = ~/.local/bin/hi ]"""
    assert moorage.sh(moorage.sandbox(*options.split()), script) == "hi\n"


def test_the_workspace_is_where_it_is_asked_for(any_user):
    for path in ("/testbed", "/tmp/a/b", "/home/agent/project", "/usr/src/app"):
        sandbox = any_user.sandbox("--workspace", path)
        any_user.sh(sandbox, "echo kept >file")
        stop_keeper(any_user, sandbox)
        assert any_user.sh(sandbox, "pwd; cat file; ! ls /workspace") == f"{path}\nkept\n"
    for path in ("/usr", "/etc/app", "/tmp", "/home", "/opt/moorage/app", "/proc/app"):
        refused = any_user.run("sandbox", "create", "--workspace", path, status=None)
        assert refused.returncode and b"choose another path" in refused.stderr


def test_a_restart_follows_no_link_on_the_way_to_the_workspace(moorage, tmp_path):
    sandbox = moorage.sandbox("--workspace", "/tmp/a/b")
    moorage.sh(sandbox, f"cd /tmp; mv a old; ln -s {tmp_path} a")
    stop_keeper(moorage, sandbox)
    assert b"through a link" in moorage.run("exec", sandbox, "--", "true", status=None).stderr
    assert not (tmp_path / "b").exists()


def make_venv(path, project, python="/usr/bin/python3"):
    """With the project installed as editable, and a script, as pip leaves them."""
    subprocess.run([python, "-m", "venv", "--without-pip", path], check=True)
    [packages] = path.glob("lib/*/site-packages")
    write(packages / "app.pth", f"{project}/src\n")
    write(path / "bin/check", f"#!{path}/bin/python\nimport app; print(app.WHOSE)\n", 0o755)
    write(path / "pip.conf", SECRET)


@pytest.fixture
def project(any_user):
    folder = any_user.home.parent / "project"
    write(folder / "src/app.py", "WHOSE = 'host'\n")
    write(folder / ".gitignore", ".venv/\n.env\n__pycache__\n")
    write(folder / ".env", SECRET)
    return folder


def hand_over(command):
    if isinstance(command, AsNobody):
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", command.home.parent], check=True)


EDIT = "echo \"WHOSE = 'sandbox'\" >src/app.py"


def test_an_included_environment_runs_the_workspaces_code_and_can_grow(any_user, project):
    make_venv(project / ".venv", project)
    hand_over(any_user)
    sandbox = any_user.sandbox("--copy", project, "--include", ".venv")
    script = f"{EDIT}; check; .venv/bin/check; touch .venv/lib/new && ! cat {project}/.env"
    assert any_user.sh(sandbox, script) == "sandbox\n" * 2
    assert not (project / ".venv/lib/new").exists()


def test_an_environment_that_is_included_later_reaches_the_running_agent(moorage, project):
    make_venv(project / ".venv", project)
    line = ["run", "--session", "s", "--copy", project, *moorage.scripted()]
    assert b"--include" in moorage.run(*line, "sh true").stderr
    assert b"host" in moorage.run(*line, "--include", ".venv", "sh check").stdout


@pytest.mark.parametrize("place", ["project/.venv", "elsewhere"])
def test_an_active_environment_runs_the_workspaces_code(any_user, project, place):
    venv = project.parent / place
    make_venv(venv, project)
    hand_over(any_user)
    sandbox = any_user.sandbox("--copy", project, "--toolchains", env={"VIRTUAL_ENV": str(venv)})
    assert any_user.run("diff", sandbox).stdout == b""
    any_user.sh(sandbox, EDIT)
    fork = any_user.run("sandbox", "fork", sandbox).stdout.decode().strip()
    stop_keeper(any_user, sandbox)
    script = f"""check; $VIRTUAL_ENV/bin/check; python -c 'import app; print(app.WHOSE)'
        grep -Rs {SECRET} {project}/ {venv}/ /opt/moorage; ! touch {venv}/lib/new"""
    for each in (sandbox, fork):
        assert any_user.sh(each, script) == "sandbox\n" * 3
    assert any_user.run("diff", sandbox).stdout.count(b"diff --git") == 1


@pytest.mark.parametrize("option", ["--toolchains", "--include=.venv"])
def test_an_environment_brings_its_interpreter(moorage, tmp_path, option):
    """A copy of the system's, which is reached through a link, as uv's are."""
    real = Path("/usr/bin/python3").resolve()
    base, project = tmp_path / "pythons/3", tmp_path / "project"
    write(base / "notes", SECRET)
    write(project / "src/app.py", "WHOSE = 'host'\n")
    for folder in (base / "bin", base / "lib" / real.name, tmp_path / ".local/bin"):
        folder.mkdir(parents=True)
    shutil.copy(real, base / "bin")
    for entry in Path("/usr/lib", real.name).iterdir():
        (base / "lib" / real.name / entry.name).symlink_to(entry)
    (tmp_path / ".local/bin/python3").symlink_to(base / "bin" / real.name)
    write(project / ".gitignore", ".venv\n")
    make_venv(project / ".venv", project, tmp_path / ".local/bin/python3")
    env = {"VIRTUAL_ENV": str(project / ".venv")}
    sandbox = moorage.sandbox("--copy", project, option, env=env)
    script = f"{EDIT}; check; readlink -f $(command -v python); ls {base}"
    assert moorage.sh(sandbox, script) == f"sandbox\n{base}/bin/{real.name}\nbin\nlib\n"
    late = ["sandbox", "create", "--copy", project, "--key", "late"]
    moorage.run(*late)
    assert b"only a new sandbox" in moorage.run(*late, "--include=.venv", status=1).stderr


def test_an_active_conda_environment_comes_without_its_logins(moorage, tmp_path):
    prefix = tmp_path / "conda"
    write(prefix / "bin/python3", "#!/bin/sh\necho conda\n", 0o755)
    write(prefix / "opt/tool", "")
    for name in (".condarc", "conda-meta/state", "pkgs/urls.txt"):
        write(prefix / name, SECRET)
    sandbox = moorage.sandbox("--toolchains", env={"CONDA_PREFIX": str(prefix)})
    assert moorage.sh(sandbox, "python3; ls -A $CONDA_PREFIX") == "conda\nbin\nopt\n"


def test_an_environment_that_cannot_work_is_refused(moorage, tmp_path):
    project = tmp_path / "project"
    write(project / ".gitignore", ".venv\n")
    make_venv(project / ".venv", project)
    line = ("sandbox", "create", "--copy", project, "--toolchains", "--workspace")
    env = {"VIRTUAL_ENV": str(project / ".venv")}
    refused = moorage.run(*line, tmp_path, env=env, status=None)
    assert refused.returncode and b"give --workspace" in refused.stderr
    moorage.sh(moorage.sandbox(*line[2:], project, env=env), ".venv/bin/python -c pass")
