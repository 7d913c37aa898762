"""Allow-lists, keys outside and exposed ports, against servers on loopback."""

import contextlib
import copy
import hashlib
import http.server
import io
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import tarfile
import threading
import time
from pathlib import Path

import pytest
from conftest import wait_until

KEY = "real-key-0123456789"
ECHO = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while True:
    with server.accept()[0] as peer:
        while data := peer.recv(65536):
            peer.sendall(data)
"""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append(copy.copy(self))  # it may serve another request
        self.send_response(200)
        if self.path.endswith("/stream"):
            self.end_headers()
            self.wfile.write(b"first\n")
            self.rfile.read()
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = body or self.server.files.get(self.path, b"hello")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_TRACE = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def serve():
    servers = []

    def start(tls=None):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.files = [], {}
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http{'s' if tls else ''}://{server.host}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def folder_of(moorage, sandbox):
    return moorage.home / "sandboxes" / sandbox.partition("/")[2]


def gateways(moorage, sandbox):
    found, folder = [], bytes(folder_of(moorage, sandbox))
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if b"\0gateway\0" + folder + b"\0" in path.read_bytes():
                found.append(int(path.parent.name))
    return found


def stop_keeper(moorage, sandbox):
    """As a reboot would."""
    folder = os.open(folder_of(moorage, sandbox), os.O_RDONLY)
    with socket.socket(socket.AF_UNIX) as stop:
        stop.connect(f"/proc/self/fd/{folder}/stop.sock")
        stop.recv(1)
    os.close(folder)
    wait_until(lambda: not gateways(moorage, sandbox))


def with_key(moorage, url, *args, value=KEY, **env):
    key = f"API_KEY,API_URL={url}"
    return moorage.sandbox("--outside-key", key, *args, env={"API_KEY": value, **env})


CALL = 'curl -s -H "Authorization: Bearer $API_KEY" '


def test_only_listed_hosts_are_reached(moorage, serve):
    a, b = serve(), serve()
    sandbox = moorage.sandbox("--allow-host", a.host)
    curl = "curl --noproxy '' -s"
    assert moorage.sh(sandbox, f"{curl} {a.url} {a.url}; {curl}p {a.url}") == "hello" * 3
    assert f"refused {b.host}" in moorage.sh(sandbox, f"{curl} {a.url} {b.url}")
    moorage.sh(sandbox, f"{curl}p {b.url}", status=56)
    moorage.sh(sandbox, f"curl -s --noproxy '*' {b.url}", status=7)
    assert not b.seen
    refusals = moorage.json("network", "refusals", sandbox)
    assert [(r["host"], r["port"]) for r in refusals] == [("127.0.0.1", b.server_port)] * 2
    assert refusals[0]["allow_host"] == b.host


@pytest.mark.parametrize("first", ["show", "exec"])
@pytest.mark.parametrize("fate", [signal.SIGCONT, signal.SIGKILL], ids=["obeyed", "lost"])
def test_the_list_that_is_shown_is_in_force_after_a_host_is_killed(moorage, serve, fate, first):
    old, new = serve(), serve()
    sandbox = moorage.sandbox("--allow-host", old.host)
    [gateway] = gateways(moorage, sandbox)
    os.kill(gateway, signal.SIGSTOP)
    host = moorage.start("network", "set", sandbox, new.host)
    waiting = ["ss", "-xlpH"]  # the third column counts the connections that it has not taken

    def has_an_order():
        lines = subprocess.check_output(waiting, text=True).splitlines()
        return any(f"pid={gateway}," in line and line.split()[2] == "1" for line in lines)

    wait_until(has_an_order)
    time.sleep(0.1)
    host.kill()
    host.wait()
    os.kill(gateway, fate)
    if first == "show":
        assert moorage.run("network", sandbox).stdout.decode().split() == [new.host]
    reach = f"curl --noproxy '' -sf {old.url} || echo no; curl --noproxy '' -sf {new.url} || :"
    assert moorage.sh(sandbox, reach) == "no\nhello"
    assert moorage.json("sandbox", "ls")[0]["allow_hosts"] == [new.host]


def test_a_list_that_cannot_be_put_in_force_changes_nothing(moorage, serve):
    server = serve()
    sandbox = moorage.sandbox("--allow-host", server.host)
    (draft := folder_of(moorage, sandbox) / "gateway.draft").mkdir()
    moorage.run("network", "set", sandbox, "other.test", status=1)
    draft.rmdir()
    assert moorage.json("sandbox", "ls")[0]["allow_hosts"] == [server.host]
    assert moorage.sh(sandbox, f"curl --noproxy '' -s {server.url}") == "hello"


def test_the_sandboxs_own_names_bypass_the_proxy(moorage, serve):
    server = serve()
    sandbox = moorage.sandbox("--allow-host", server.host)
    for name in ("127.0.0.1", "localhost", "0.0.0.0", "[::1]", "$(uname -n)"):
        moorage.sh(sandbox, f"curl -s http://{name}:8000", status=7)
    assert moorage.sh(sandbox, f"curl -s {server.url}") == "hello"
    assert not moorage.json("network", "refusals", sandbox)


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1"])
def test_a_listed_port_of_the_hosts_loopback_is_forwarded(moorage, serve, name):
    port = serve().server_port
    sandbox = moorage.sandbox("--allow-host", f"{name}:{port}")
    fetch = f"curl -s http://localhost:{port} http://127.0.0.1:{port}"
    assert moorage.sh(sandbox, f"{fetch}; {fetch} --noproxy ''") == "hello" * 4
    moorage.run("network", "set", sandbox, "other.test")
    moorage.sh(sandbox, fetch, status=7)


@pytest.mark.parametrize("entry", ["127.0.0.1", "127.0.0.0/8"])
def test_all_of_the_hosts_loopback_is_reached_through_the_proxy(moorage, serve, entry):
    assert moorage.sh(moorage.sandbox("--allow-host", entry), f"curl -s {serve().url}") == "hello"


def test_a_port_that_the_sandbox_uses_is_not_taken_from_it(moorage, serve):
    server = serve()
    sandbox = moorage.sandbox("--network", "allow_list")
    own = f"http://localhost:{server.server_port}"
    moorage.start("exec", sandbox, "--", "python3", "-m", "http.server", server.server_port)
    wait_until(lambda: "Directory" in moorage.sh(sandbox, f"curl -s {own}", status=None))
    moorage.run("network", "allow", sandbox, server.host)
    assert moorage.sh(sandbox, f"curl -s {server.url}") == "hello"
    assert "Directory" in moorage.sh(sandbox, f"curl -s {own}")


def test_only_so_many_ports_are_forwarded(moorage, serve):
    server = serve()
    others = [word for port in range(1024, 1088) for word in ("--allow-host", f"127.0.0.1:{port}")]
    sandbox = moorage.sandbox(*others, "--allow-host", server.host)
    assert moorage.sh(sandbox, f"curl -s {server.url}") == "hello"
    moorage.sh(sandbox, f"curl -s --noproxy '*' {server.url}", status=7)


def test_a_listed_name_reaches_a_private_address_only_if_that_is_listed(moorage, serve):
    server = serve()
    sandbox = moorage.sandbox("--allow-host", "LocalHost.")
    fetch = f"curl -s http://localhost:{server.server_port}"
    assert "a private address" in moorage.sh(sandbox, fetch)
    assert not server.seen
    [refusal] = moorage.json("network", "refusals", sandbox)
    assert refusal["allow_host"] == f"localhost:{server.server_port}"
    moorage.run("network", "allow", sandbox, f"127.0.0.0/8:{server.server_port}")
    assert moorage.sh(sandbox, fetch) == "hello"


def test_the_list_changes_while_it_runs(moorage, serve):
    a, b = serve(), serve()
    sandbox = moorage.sandbox("--network", "none")
    assert not gateways(moorage, sandbox) and "proxy" not in moorage.sh(sandbox, "env").lower()
    moorage.run("network", "set", sandbox, a.host, b.host)
    streams = [
        moorage.start("exec", sandbox, "--", "curl", "-sN", f"{s.url}/stream") for s in (a, b)
    ]
    assert [stream.stdout.readline() for stream in streams] == [b"first\n"] * 2
    moorage.run("network", "set", sandbox, b.host)
    streams[0].wait(30)
    assert moorage.run("network", sandbox).stdout.decode() == f"{b.host}\n"
    assert streams[1].poll() is None
    pids = gateways(moorage, sandbox)
    moorage.run("sandbox", "rm", sandbox)
    wait_until(lambda: pids and not gateways(moorage, sandbox))


def test_bad_requests_are_answered(moorage, serve):
    server = serve()
    sandbox = moorage.sandbox("--allow-host", server.host)
    send = (
        "import socket, sys; s = socket.create_connection(('127.0.0.1', 61080));"
        "s.sendall(sys.stdin.buffer.read()); print(s.recv(12).decode())"
    )
    line = f"GET {server.url}/ HTTP/1.1\r\n"
    heads = {"junk": 400, line + "A: b\nC: d": 400, line + "A" * 70000: 431}
    heads[f"\tTRACE {server.url}/ HTTP/1.1"] = 400
    for head, status in heads.items():
        sent = f"{head}\r\n\r\n".encode()
        answer = moorage.run("exec", sandbox, "--", "python3", "-c", send, input=sent)
        assert answer.stdout.decode() == f"HTTP/1.1 {status}\n"
    assert not server.seen


def test_a_key_goes_to_its_host_and_nowhere_else(moorage, serve):
    a, b = serve(), serve()
    sandbox = with_key(moorage, f"{a.url}/v1/", "--allow-host", b.host)
    moorage.sh(sandbox, f'{CALL} -H "Host: other" -H "Note: $API_KEY" $API_URL/x {a.url} {b.url}')
    assert [request.path for request in a.seen] == ["/v1/x", "/"]
    for request in a.seen:
        assert request.headers["Authorization"] == f"Bearer {KEY}"
        assert request.headers.get_all("Host") == [a.host]
        assert KEY not in request.headers["Note"]
    assert KEY not in str(b.seen[0].headers)
    assert "refused" in moorage.sh(sandbox, f"{CALL} -X TRACE $API_URL")
    assert KEY not in moorage.sh(sandbox, "env; cat /proc/*/environ /proc/*/cmdline; true")
    assert subprocess.run(["grep", "-rqD", "skip", KEY, moorage.home]).returncode == 1
    assert KEY.encode() not in Path(f"/proc/{gateways(moorage, sandbox)[0]}/cmdline").read_bytes()


def test_a_key_travels_over_verified_tls(moorage, serve, tmp_path):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    server = serve(tls)

    assert "certificate" in moorage.sh(with_key(moorage, server.url), f"{CALL} $API_URL")
    misnamed = with_key(moorage, f"localhost:{server.server_port}", SSL_CERT_FILE=str(pem))
    assert "name" in moorage.sh(misnamed, f"{CALL} $API_URL")
    assert not server.seen

    sandbox = with_key(moorage, server.host, SSL_CERT_FILE=str(pem))
    echo = f"head -c 8000000 /dev/urandom >big; {CALL} --data-binary @big $API_URL | cmp - big"
    moorage.sh(sandbox, echo)
    assert server.seen[0].headers["Authorization"] == f"Bearer {KEY}"
    stream = moorage.start("exec", sandbox, "--", "sh", "-c", f"{CALL} -N $API_URL/stream")
    assert stream.stdout.readline() == b"first\n"


def test_a_fork_keeps_the_keys_outside(moorage, serve, tmp_path):
    server = serve()
    (tmp_path / "project").mkdir()
    source = with_key(moorage, f"{server.url}/v1", "--copy", tmp_path / "project")
    fork = moorage.run("sandbox", "fork", source).stdout.decode().strip()
    moorage.run("sandbox", "rm", source)
    moorage.sh(fork, f"{CALL} $API_URL/x")
    [request] = server.seen
    assert (request.path, request.headers["Authorization"]) == ("/v1/x", f"Bearer {KEY}")
    assert KEY not in moorage.sh(fork, "env; cat /proc/*/environ; true")
    assert subprocess.run(["grep", "-rqD", "skip", KEY, moorage.home]).returncode == 1


def test_a_restarted_sandbox_has_its_list_and_ports_and_takes_its_key_again(moorage, serve):
    server = serve()
    sandbox = with_key(moorage, server.url, "--key", "k")
    moorage.run("expose", sandbox, 3000)
    ports = moorage.json("ports", sandbox)
    stop_keeper(moorage, sandbox)
    assert moorage.sh(sandbox, f"curl -s {server.url}") == "hello"
    assert moorage.json("ports", sandbox) == ports
    assert "pass them again" in moorage.sh(sandbox, f"{CALL} $API_URL")

    os.kill(min(gateways(moorage, sandbox)), signal.SIGKILL)
    assert with_key(moorage, server.url, "--key", "k", value="renewed") == sandbox
    moorage.sh(sandbox, f"{CALL} $API_URL")
    assert server.seen[-1].headers["Authorization"] == "Bearer renewed"


def test_resuming_replaces_the_secrets(moorage, provider):
    line = ["--provider", provider, "--key", "k"]
    sandbox = moorage.sandbox(*line)
    for name in "AB":
        assert moorage.sandbox(*line, "--secret", name, env={name: f"value-{name}"}) == sandbox
        assert moorage.sh(sandbox, "echo $A$B") == f"value-{name}\n"
    moorage.sandbox(*line)
    assert moorage.sh(sandbox, "echo $B") == "value-B\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--allow-host", "a b"], "only ASCII letters"),
        (["--allow-host", "a.test", "--network", "host"], "has no allow-list"),
        (["--allow-host", "a.test", "--network", "none"], "cannot be given with"),
        (["--allow-host", "a.test", "--provider", "local"], "cannot enforce"),
        (["--outside-key", "GOOD=*.a.test"], "not a single host"),
        (["--outside-key", "BAD=a.test"], "must be one line"),
    ],
)
def test_bad_options_create_nothing(moorage, options, cause):
    env = {"GOOD": KEY, "BAD": f"{KEY}\r\nA: b"}
    failure = moorage.run("sandbox", "create", *options, env=env, status=None)
    assert failure.returncode and cause in failure.stderr.decode()
    assert KEY not in failure.stderr.decode() and not moorage.json("sandbox", "ls")


def start_echo(moorage, sandbox):
    start = f"setsid python3 -c '{ECHO}' >port 2>&1 & until grep . port; do sleep 0.05; done"
    port = int(moorage.sh(sandbox, start))
    url = moorage.run("expose", sandbox, port).stdout.decode()
    return port, ("127.0.0.1", int(url.rpartition(":")[2]))


def test_an_exposed_port_carries_any_stream_until_it_is_closed(moorage, provider):
    sandbox = moorage.sandbox("--provider", provider)
    port, address = start_echo(moorage, sandbox)
    with socket.create_connection(address, 30) as peer:
        peer.sendall(bytes(range(256)))
        peer.shutdown(socket.SHUT_WR)
        assert peer.makefile("rb").read() == bytes(range(256))
    with socket.create_connection(address, 30) as peer:
        peer.sendall(b"x")
        assert peer.recv(1) == b"x"
        moorage.run("unexpose", sandbox, port)
        assert peer.recv(1) == b""
    assert not moorage.json("ports", sandbox)


def test_a_visitor_wakes_an_idle_sandbox(moorage):
    sandbox = moorage.sandbox("--idle-pause", 1)
    _, address = start_echo(moorage, sandbox)
    wait_until(lambda: moorage.json("sandbox", "ls")[0]["status"] == "paused")
    with socket.create_connection(address, 30) as peer:
        peer.sendall(b"x")
        assert peer.recv(1) == b"x"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_other_users_need_a_public_port(moorage):
    sandbox = moorage.sandbox()
    port, (host, host_port) = start_echo(moorage, sandbox)
    talk = ["bash", "-c", f"exec 3<>/dev/tcp/{host}/{host_port}; echo hi >&3; head -1 <&3"]
    assert subprocess.run(talk, user=65534, capture_output=True).stdout == b""
    moorage.run("expose", sandbox, port, "--public")
    assert subprocess.run(talk, user=65534, capture_output=True).stdout == b"hi\n"


def test_the_proxy_leads_back_to_the_sandboxs_own_servers(moorage):
    sandbox = moorage.sandbox("--network", "allow_list")
    moorage.start("exec", sandbox, "--", "python3", "-m", "http.server", "-b", "127.0.0.1", 8000)
    for name in ("127.0.0.1", "sandbox"):
        fetch = f"curl -s --noproxy '' http://{name}:8000"
        wait_until(lambda fetch=fetch: "Directory" in moorage.sh(sandbox, fetch))


def publish(registry, name, source, **dependencies):
    manifest = {"name": name, "version": "1.0.0", "dependencies": dependencies}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for path, text in {"package.json": json.dumps(manifest), "index.js": source}.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    registry.files[f"/{name}.tgz"] = packed.getvalue()
    digest = hashlib.sha1(packed.getvalue()).hexdigest()
    manifest["dist"] = {"tarball": f"{registry.url}/{name}.tgz", "shasum": digest}
    index = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
    registry.files[f"/{name}"] = json.dumps(index).encode()


@pytest.mark.slow
def test_npm_installs_from_a_listed_registry(moorage, serve, tmp_path):
    registry, project = serve(), tmp_path / "project"
    publish(registry, "add", "module.exports = (a, b) => a + b")
    publish(registry, "double", "module.exports = (a) => require('add')(a, a)", add="^1")
    project.mkdir()
    package = {"dependencies": {"double": "^1"}, "scripts": {"test": "node test.js"}}
    (project / "package.json").write_text(json.dumps(package))
    (project / "test.js").write_text("console.log('got', require('double')(21))")
    (project / ".npmrc").write_text(f"registry={registry.url}\naudit=false\nupdate-notifier=false")

    node = Path(shutil.which("node")).resolve().parents[1]
    tools = ["--mount", f"{node}:/opt/node", "--env", "PATH=/opt/node/bin:/usr/bin:/bin"]
    line = ["--copy", project, "--allow-host", registry.host, "--setup", "npm install"]
    sandbox = moorage.sandbox(*line, *([] if node == Path("/usr") else tools))
    assert "got 42" in moorage.sh(sandbox, "npm test")
    assert {request.path for request in registry.seen} == set(registry.files)
    assert not moorage.json("network", "refusals", sandbox)


def pom(artifact, body=""):
    name = f"<groupId>test</groupId><artifactId>{artifact}</artifactId><version>1</version>"
    head = f"<modelVersion>4.0.0</modelVersion>{name}<packaging>pom</packaging>"
    return f"<project>{head}{body}</project>"


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/usr/bin/mvn"), reason="this machine has no Maven")
@pytest.mark.parametrize("way", ["proxy", "forwarded port", "refused"])
def test_maven_fetches_from_a_listed_repository(moorage, serve, tmp_path, way):
    repository, project = serve(), tmp_path / "project"
    path, parent = "/test/parent/1/parent-1.pom", pom("parent").encode()
    repository.files = {path: parent, f"{path}.sha1": hashlib.sha1(parent).hexdigest().encode()}
    url = "https://repository.example.com" if way == "refused" else repository.url
    project.mkdir()
    (project / "pom.xml").write_text(
        pom(
            "child",
            "<parent><groupId>test</groupId><artifactId>parent</artifactId><version>1</version>"
            f"</parent><repositories><repository><id>central</id><url>{url}</url></repository>"
            "</repositories>",
        )
    )
    entry = "127.0.0.1" if way == "proxy" else repository.host
    own = ("--env", "JAVA_TOOL_OPTIONS=-Duser.language=fr")
    sandbox = moorage.sandbox("--copy", project, "--allow-host", entry, *own)
    output = moorage.sh(sandbox, "mvn -B -V validate", status=int(way == "refused"))
    assert "locale: fr" in output
    refused = {refusal["allow_host"] for refusal in moorage.json("network", "refusals", sandbox)}
    assert refused == ({"repository.example.com"} if way == "refused" else set())
    assert (path in [request.path for request in repository.seen]) == (way != "refused")
