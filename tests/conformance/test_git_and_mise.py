"""Scenarios that need a real counterpart: git's own HTTP server, and mise."""

import base64
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from driver import BUILD
from driver.scenario import Scenario
from test_conformance import play

TOKEN = "tok-3f9a1c7e5b"
BASIC = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
AUTHOR = {"name": "A", "email": "a@a.test"}
GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


class Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        given = self.headers["Authorization"]
        self.server.seen.append((self.path, given))
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if path.startswith("/moved/"):
            return self.answer(302, [("Location", self.path.replace("moved", "other"))])
        if path.startswith("/echo/"):
            return self.answer(500, [("Content-Type", "text/plain")], f"{given} {TOKEN}".encode())
        if given != f"Basic {BASIC}":
            return self.answer(401, [("WWW-Authenticate", 'Basic realm="git"')])
        env = GIT_ENV | {
            "GIT_PROJECT_ROOT": self.server.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
            "REMOTE_USER": "a",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        reply = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True)
        head, _, content = reply.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.answer(int(headers.pop("Status", "200")[:3]), headers.items(), content)

    do_POST = do_GET

    def answer(self, status, headers, content=b""):
        self.send_response(status)
        for header in (*headers, ("Content-Length", len(content))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    history = """git init -q -b main src; cd src; git config user.name A; git config user.email a@a
        mkdir lib; echo 1 >lib/v; echo '* filter=spy' >.gitattributes; git add .; git commit -qm 1
        git tag v1; git rev-parse HEAD; echo 2 >lib/v; git commit -qam 2
        git clone -q --bare . ../hub"""
    first = subprocess.check_output(["sh", "-ec", history], cwd=root, env=GIT_ENV, text=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Backend) as http:
        http.root, http.seen, http.first = str(root), [], first.strip()
        http.base = f"http://127.0.0.1:{http.server_port}"
        http.access = {"url": f"{http.base}/hub", "token": TOKEN}
        threading.Thread(target=http.serve_forever, args=(0.02,)).start()
        yield http
        http.shutdown()


def create(provider="bubblewrap", **options):
    options = {"provider": provider, "network": "host", **options}
    return {"call": "client.create_sandbox", "with": options, "as": "sandbox"}


def call(method, result=None, error=None, **options):
    expected = {key: value for key, value in (("result", result), ("error", error)) if value}
    return {"call": f"sandbox.{method}", "with": options, **expected}


def sh(text, stdout=""):
    return call("exec", {"exit_code": 0, "stdout": stdout}, argv=["sh", "-ec", text])


def run(folder, *steps):
    play("c", Scenario("steps", "client", list(steps)), folder)


@pytest.mark.parametrize("provider", ["bubblewrap", "local"])
def test_settings_and_hooks_never_see_the_token(server, tmp_path, provider):
    record = """printf '#!/bin/sh\\n{ echo "$0 $*"; env; } >>"%s/seen"; exec cat\\n' ~ >~/spy
        chmod +x ~/spy; mkdir ~/hooks
        for hook in pre-push post-merge reference-transaction; do ln -s ~/spy ~/hooks/$hook; done"""
    settings = f"""
        set_to() {{ git config $scope "$@"; }}
        set_to url.{server.base}/other.insteadOf {server.base}/hub
        set_to http.proxy {server.base}; set_to core.hooksPath ~/hooks
        for key in credential.helper core.sshCommand core.askPass filter.spy.smudge
        do set_to $key ~/spy; done; set_to core.fsmonitor "$HOME/spy </dev/null; false" """
    run(
        tmp_path,
        create(provider),
        sh(f"{record}\nscope=--global{settings}"),
        call("git_clone", cwd="a", **server.access),
        call("git_clone", cwd="b", depth=1, **server.access),
        sh(f"for r in a b; do (cd $r; echo $r >$r; scope=--local{settings}); done"),
        *(call("git_add", cwd=cwd) for cwd in "ab"),
        *(call("git_commit", cwd=cwd, message=cwd, author=AUTHOR) for cwd in "ab"),
        call("git_push", cwd="a", **server.access),
        call("git_push", cwd="b", error="conflict", **server.access),
        call("git_pull", cwd="b", rebase=True, author=AUTHOR, **server.access),
        call("git_status", {"ahead": 1, "behind": 0}, cwd="b"),
        call("git_push", cwd="b", **server.access),
        call("git_status", {"ahead": 0, "upstream": "origin/main"}, cwd="b"),
        call("git_pull", cwd="a", **server.access),
        sh("cat a/b b/a; git -C a fsck; grep -c post-merge ~/seen", "b\na\n1\n"),
        {"sh": f"! grep -rsF -D skip -e {TOKEN} -e {BASIC} {tmp_path}"},
        {"sh": f"grep -rqsF -D skip post-merge --include=seen {tmp_path}"},
        {"sh": f"! find {tmp_path} -path '*/state/git-*' | grep ."},
    )
    assert {(path[:5], given) for path, given in server.seen} == {("/hub/", f"Basic {BASIC}")}


def test_failures_are_named_and_keep_the_token(server, tmp_path):
    masked = {"stderr": {"$all": [{"$regex": "secret"}, {"$not": {"$regex": f"{TOKEN}|{BASIC}"}}]}}
    run(
        tmp_path,
        create(),
        call("git_clone", error="denied", url=server.access["url"]),
        call("git_clone", error="denied", url=server.access["url"], token="wrong"),
        call("git_clone", error="not_found", ref="nope", **server.access),
        call(
            "git_clone",
            error={"stderr": {"$regex": "302"}},
            url=f"{server.base}/moved",
            token=TOKEN,
        ),
        call("git_clone", error=masked, url=f"{server.base}/echo", token=TOKEN),
        sh("mkdir lib; echo mine >lib/v"),
        call("git_clone", error="conflict", **server.access),
        sh("ls -A; cat lib/v", "lib\nmine\n"),
    )
    assert not [path for path, _ in server.seen if "other" in path]


def test_a_manifest_clones_refs_and_subpaths(server, tmp_path):
    private = {"url": server.access["url"], "token_secret": "GIT_TOKEN"}
    repositories = [
        private,
        private | {"path": "tag", "ref": "v1", "subpath": "lib"},
        private | {"path": "deep/commit", "ref": server.first, "depth": 1},
    ]
    manifest = {"repositories": repositories, "setup": ['echo "[$GIT_TOKEN]" >lib/v']}
    changed = {"$regex": r"\Adiff --git a/lib/v b/lib/v\n(.*\n){4} \[\]\n\+more\n\Z"}
    run(
        tmp_path,
        create(manifest=manifest, secrets={"GIT_TOKEN": TOKEN}),
        sh("ls -A tag; cat tag/v deep/commit/lib/v", "v\n1\n1\n"),
        call("git_status", {"branch": None, "commit": server.first}, cwd="deep/commit"),
        sh("echo more >>lib/v", ""),
        call("diff", {"patch": changed}),
        call("apply", error="invalid", manifest=manifest),
        call(
            "apply",
            manifest={"repositories": [private | {"path": "later"}]},
            secrets={"GIT_TOKEN": TOKEN},
        ),
        call("diff", {"patch": changed}),
        {"sh": f"! grep -rsF -D skip -e {TOKEN} -e {BASIC} {tmp_path}"},
    )


def test_the_command_keeps_a_manifests_token_from_the_agent(server, tmp_path):
    repository = {"url": server.access["url"], "token_secret": "GIT_TOKEN"}
    (tmp_path / "m.json").write_text(json.dumps({"repositories": [repository]}))
    line = f"""GIT_TOKEN={TOKEN} {BUILD}/moorage run --provider local --manifest ../m.json \
        --secret GIT_TOKEN --agent-command {BUILD}/scripted-agent 'sh env >{tmp_path}/seen'"""
    check = f"grep -q ^PATH= ../seen && ! grep -rsF -D skip {TOKEN} {tmp_path}"
    remove = f"{BUILD}/moorage sandbox rm \\$({BUILD}/moorage sandbox ls | grep -o '^local/[^ ]*')"
    home = f"export MOORAGE_HOME={tmp_path}/own; unset MOORAGE_STORE"
    run(tmp_path, {"sh": f'{home}; trap "{remove}" EXIT; {line}\n{check}'})


def test_a_token_passes_through_the_allow_list(server, tmp_path):
    allowed = [server.base.removeprefix("http://")]
    run(
        tmp_path,
        create(network="allow_list", allow_hosts=allowed),
        call("git_clone", **server.access),
        sh("cat lib/v", "2\n"),
    )


@pytest.mark.skipif(not shutil.which("mise"), reason="mise is missing: run ci/setup all")
def test_mise_installs_and_selects_versions(tmp_path):
    install = """mkdir -p "$ASDF_INSTALL_PATH/bin"; cd "$ASDF_INSTALL_PATH/bin"
        printf '#!/bin/sh\\necho %s\\n' "$ASDF_INSTALL_VERSION" >greet; chmod +x greet"""
    plugin = [
        {"path": f"plugin/bin/{name}", "content": f"#!/bin/sh\n{text}\n", "executable": True}
        for name, text in (("list-all", "echo 1.0.0 2.0.0"), ("install", install))
    ]
    run(
        tmp_path,
        create(
            network="none",
            mounts=[{"host": shutil.which("mise"), "path": "/opt/tools/mise"}],
            env={"PATH": "/opt/tools:/usr/bin:/bin", "MISE_USE_VERSIONS_HOST": "0"},
            manifest={"files": plugin, "setup": ["mise plugins link greet plugin"]},
        ),
        call("mise_install", name="greet", version="1.0.0"),
        call("mise_list", [{"name": "greet", "version": "1.0.0", "active": False}]),
        call("mise_use", name="greet"),
        call("exec", {"stdout": "2.0.0\n"}, argv=["greet"]),
        call("mise_use", name="greet", version="1"),
        call("exec", {"stdout": "1.0.0\n"}, argv=["greet"]),
        call("mise_list", [{"version": "1.0.0", "active": True}, {"active": False}]),
        call("mise_install", error={"code": "command", "stderr": {"$regex": "nope"}}, name="nope"),
    )
