"""What every hosted provider gets from the HTTP layer, shown by a call of Tangle's."""

import contextlib
import select
import signal
import socket
import threading
from http.client import HTTPConnection

import pytest
from standin import Proxy, Reply, Server, make_certificate
from standin.tangle import KEY, Tangle
from suite import Fixtures, Target


class Tunnel(contextlib.closing):
    """A proxy for one CONNECT to a port of loopback. It keeps all that the client sends."""

    def __init__(self, port):
        super().__init__(socket.create_server(("127.0.0.1", 0)))
        self.url, self.seen = f"http://127.0.0.1:{self.thing.getsockname()[1]}", b""
        threading.Thread(target=self.relay, args=(port,), daemon=True).start()

    def relay(self, port):
        with self.thing.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as far:
            self.seen = client.recv(65536)
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with contextlib.suppress(OSError):
                while data := (ready := select.select([client, far], [], [])[0][0]).recv(65536):
                    self.seen += data if ready is client else b""
                    (far if ready is client else client).sendall(data)


def port_of(server):
    return int(server.url.rpartition(":")[2])


class TestHttp(Fixtures):
    @pytest.fixture
    def target(self):
        return Target("tangle", env={"TANGLE_API_KEY": KEY})

    @pytest.fixture
    def ask(self, moorage):
        def ask(server, status=0, **env):
            line = ["call", "tangle", "sandboxes", "--option", f"url={server.url}"]
            return moorage.run(*line, status=status, env=env).stderr.decode()

        return ask

    @pytest.mark.parametrize("status", [301, 302, 307, 308])
    def test_credentials_never_follow_a_redirect(self, ask, status):
        with Server() as elsewhere, Server() as service:
            service.handle = lambda _: Reply(None, status, {"Location": elsewhere.url})
            assert f"HTTP {status}: redirects are not followed" in ask(service, 2)
            assert (len(service.requests), len(elsewhere.requests)) == (1, 0)

    def test_the_proxy_variables_apply(self, ask, tmp_path):
        with Tangle(tmp_path) as service:
            with Proxy(lambda: HTTPConnection("127.0.0.1", port_of(service))) as proxy:
                ask(service, http_proxy=proxy.url)
                ask(service, http_proxy=proxy.url, no_proxy="127.0.0.1")
            assert [request.target for request in proxy.requests] == [f"{service.url}/v1/sandboxes"]
            assert len(service.requests) == 2

    def test_a_proxy_never_sees_the_key_of_a_secure_service(self, ask, tmp_path):
        certificate = make_certificate(tmp_path)
        with Tangle(tmp_path, certificate=certificate) as service:
            tunnel = Tunnel(port_of(service))
            with tunnel:
                ask(service, https_proxy=tunnel.url, MOORAGE_CA_FILE=str(certificate))
            assert tunnel.seen.startswith(b"CONNECT 127.0.0.1:") and KEY.encode() not in tunnel.seen
            assert "certificate" in ask(service, 1)
            assert len(service.requests) == 1

    @pytest.mark.slow
    def test_an_address_that_never_answers_leaves_no_record(self, moorage):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            silent.settimeout(60)
            url = f"url=http://127.0.0.1:{silent.getsockname()[1]}"
            creator = moorage.start("sandbox", "create", "--provider", "tangle", "--option", url)
            with silent.accept()[0]:
                creator.send_signal(signal.SIGINT)
                creator.communicate(timeout=120)
        assert moorage.json("sandbox", "ls") == []
