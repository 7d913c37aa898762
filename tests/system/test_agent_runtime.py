"""Fetching the pinned Node. The servers here are on loopback, and none has the right bytes."""

import base64
import select
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import ROOT, wait_until

sys.path.insert(0, str(ROOT / "tests" / "rigs"))
from npm_registry import CPU, NODE_VERSION, stand_in_runtime, write_program

ARCHIVE = f"node-linux-{CPU}/-/node-linux-{CPU}-{NODE_VERSION}.tgz"
FORGED = "does not have the pinned SHA-256"
OFFICIAL = f"v{NODE_VERSION}/node-v{NODE_VERSION}-linux-{CPU}.tar.gz"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        status, location = self.server.replies.pop(0) if self.server.replies else (200, "")
        self.send_response(status)
        self.send_header("Location", location)
        self.end_headers()
        try:
            self.wfile.write(b"not Node")
            while self.server.is_endless:
                self.wfile.write(bytes(1 << 20))
        except OSError:
            pass

    def log_message(self, *unused):
        pass


@pytest.fixture
def mirror():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies, server.is_endless = [], [], False
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def npm(moorage, mirror, tmp_path):
    """The host's own. It names a registry, so that no test ends up at the Node project's site."""
    program = tmp_path / "bin/npm"
    write_program(program, f'#!/bin/sh\necho "$PWD $*" >$0.asked; echo http://{mirror.host}/own/')
    moorage.env.update(PATH=f"{program.parent}:{moorage.env['PATH']}", NODEJS_ORG_MIRROR="")
    return program


def install(moorage, npmrc="", **env):
    (moorage.home.parent / ".npmrc").write_bytes(npmrc.encode())
    said = moorage.run("agents", "install", "gemini", env=env, status=1).stderr.decode()
    assert list(moorage.home.glob("agents/*")) == list(moorage.home.glob("installing/*/*")) == []
    return said


@pytest.mark.parametrize("is_endless", [False, True])
def test_other_bytes_are_never_unpacked(moorage, mirror, is_endless):
    mirror.is_endless = is_endless
    assert FORGED in install(moorage, npm_config_registry=f"http://{mirror.host}")
    assert mirror.seen == [(f"/{ARCHIVE}", None)]


def test_the_hosts_npm_is_asked_only_if_no_setting_names_a_registry(moorage, mirror, npm):
    install(moorage, f"registry=http://{mirror.host}/named")
    assert not npm.with_suffix(".asked").exists()
    assert "name another `registry`" in install(moorage, f"//{mirror.host}/own/:_authToken=t")
    assert npm.with_suffix(".asked").read_text().startswith("/ config get registry")
    assert mirror.seen == [(f"/named/{ARCHIVE}", None), (f"/own/{ARCHIVE}", "Bearer t")]


def test_agents_come_from_the_registry_of_the_hosts_npm(moorage, mirror):
    stand_in_runtime(moorage.home, 'echo "from $npm_config_registry"; exit 1')
    said = moorage.run("agents", "install", "gemini", status=1).stderr.decode()
    assert f"from http://{mirror.host}/own/" in said


@pytest.mark.parametrize("end", ["", "/"])
def test_a_mirror_of_nodes_site_comes_first_and_gets_no_token(moorage, mirror, end):
    npmrc = f"registry=http://{mirror.host}\n//{mirror.host}/:_authToken=secret"
    said = install(moorage, npmrc, NODEJS_ORG_MIRROR=f"http://{mirror.host}/dist{end}")
    assert FORGED in said and mirror.seen == [(f"/dist/{OFFICIAL}", None)]


def test_a_host_without_npm_is_told_where_else_node_can_come_from(moorage, mirror, tmp_path):
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    mirror.replies = [(404, "")]
    said = install(moorage, PATH=str(tmp_path), NODEJS_ORG_MIRROR=f"http://{mirror.host}")
    assert "HTTP 404" in said and "set $NODEJS_ORG_MIRROR" in said and "~/.npmrc" in said


def test_a_host_killed_while_it_fetches_holds_nobody_up(moorage, mirror):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        registry = f"http://127.0.0.1:{silent.getsockname()[1]}"
        first = moorage.start("agents", "install", "gemini", env={"npm_config_registry": registry})
        wait_until(lambda: select.select([silent], [], [], 0)[0])
        env = {"npm_config_registry": f"http://{mirror.host}"}
        second = moorage.start("agents", "install", "codex", env=env)
        assert any(b"Waiting for another install" in line for line in second.stderr)
        assert mirror.seen == []
        first.kill()
        assert any(FORGED.encode() in line for line in second.stderr)


BASIC = "Basic " + base64.b64encode(b"me:pass").decode()


@pytest.mark.parametrize(
    ("npmrc", "authorization"),
    [
        ("registry=http://HOST/a/\n//HOST/a/:_authToken=t==\n//HOST/:_authToken=no", "Bearer t=="),
        ('\ufeffregistry = "http://HOST/a"\r\n//HOST/a:_authToken=${TOKEN}\r\n', "Bearer secret"),
        ("; a\n#b\nregistry=http://HOST/a ; c\n//HOST/:_authToken='a#b${NO?}'", "Bearer a#b"),
        ("registry=http://HOST/a\n//HOST/a/:username=me\n//HOST/a/:_password=cGFzcw==", BASIC),
        ('registry=http://HOST/a\n//HOST/:_auth="bWU6cGFzcw=="\n[x]\n//HOST/:_auth=no', BASIC),
        ("registry=http://me:pass@HOST/a", BASIC),
        ("registry=http://HOST/a\n//HOST/ab/:_authToken=no\n//other.test/:_authToken=no", None),
    ],
)
def test_the_users_npmrc_counts(moorage, mirror, npmrc, authorization):
    said = install(moorage, npmrc.replace("HOST", mirror.host), TOKEN="secret")
    assert FORGED in said and mirror.seen == [(f"/a/{ARCHIVE}", authorization)]


def test_variables_come_before_files(moorage, mirror, tmp_path):
    (tmp_path / "chosen").write_text(f"registry=http://{mirror.host}/chosen")
    usual = f"registry=http://{mirror.host}/usual"
    install(moorage, usual, NPM_CONFIG_USERCONFIG="~/chosen", npm_config_registry="")
    install(moorage, usual, NPM_CONFIG_REGISTRY=f"http://{mirror.host}/variable")
    assert [path.split("/")[1] for path, _ in mirror.seen] == ["chosen", "variable"]


def test_a_token_does_not_follow_a_redirect_or_show_in_an_error(moorage, mirror):
    mirror.replies = [(302, "again"), (307, f"http://{mirror.host}/store?signed"), (403, "")]
    said = install(moorage, f"registry=http://{mirror.host}/a\n//{mirror.host}/:_authToken=secret")
    assert [token for _, token in mirror.seen] == ["Bearer secret", "Bearer secret", None]
    assert "HTTP 403" in said and "secret" not in said and "signed" not in said


def test_npms_proxy_is_used_unless_it_is_bypassed(moorage, mirror):
    npmrc = f"registry=http://{mirror.host}\nproxy=http://{mirror.host}\n"
    install(moorage, npmrc)
    install(moorage, npmrc + "noproxy=a.test, 127.0.0.1")
    assert [path for path, _ in mirror.seen] == [f"http://{mirror.host}/{ARCHIVE}", f"/{ARCHIVE}"]


def test_npms_certificates_are_trusted(moorage, tmp_path):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out ca -subj /CN=test -addext"
    line = [*make.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run(line, cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca", tmp_path / "key")
    inline = (tmp_path / "ca").read_text().replace("\n", "\\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies, server.is_endless = [], [], False
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        npmrc = f"registry=https://127.0.0.1:{server.server_port}\n"
        assert "certificate" in install(moorage, npmrc) and server.seen == []
        install(moorage, npmrc + "cafile=~/ca")
        install(moorage, npmrc + f'ca[]="{inline}"')
        install(moorage, npmrc, NODE_EXTRA_CA_CERTS=str(tmp_path / "ca"))
        server.shutdown()
    assert len(server.seen) == 3
