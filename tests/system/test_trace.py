"""`moorage trace`, read by a collector that uses OpenTelemetry's own definitions."""

import base64
import contextlib
import gzip
import json
import re
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

OTLP = "OTEL_EXPORTER_OTLP_"
SCRIPT = "say PRIVATE; tool PRIVATE; failtool PRIVATE; ask PRIVATE; question PRIVATE; cost 0.5"


def from_json(text):
    """OTLP's JSON has ids in hexadecimal, where protobuf's has base64."""

    def recode(match):
        return f'{match[1]}"{base64.b64encode(bytes.fromhex(match[2])).decode()}"'

    text = re.sub(r'("(?:trace|span|parentSpan)Id":)"(\w*)"', recode, text.decode())
    return json_format.Parse(text, otlp.ExportTraceServiceRequest())


class Collect(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        status = server.statuses.pop(0) if server.statuses else 200
        if status is None:
            server.closing.wait()
            return
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        if self.headers["Content-Type"] == "application/json":
            self.export, reply = from_json(body), json_format.MessageToJson(server.reply).encode()
        else:
            self.export = otlp.ExportTraceServiceRequest.FromString(body)
            reply = server.reply.SerializeToString()
        if status == 200:
            server.received.append(self)
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


@contextlib.contextmanager
def collecting(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Collect) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        server.received, server.statuses, server.closing = [], [], threading.Event()
        server.reply = otlp.ExportTraceServiceResponse()
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def collector(moorage):
    with collecting() as server:
        moorage.env[OTLP + "ENDPOINT"] = server.url
        yield server


def turn(moorage, script, *options, status=0):
    agent = moorage.scripted("--modes", provider="local")
    options = options or ("--permissions", "allow")
    moorage.run("run", *agent, "--session", "s", *options, script, status=status)


def spans(collector):
    batches = [post.export.resource_spans[0].scope_spans[0].spans for post in collector.received]
    collector.received.clear()
    return [span for batch in batches for span in batch]


def attributes(holder):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}


def test_a_session_is_a_tree_of_spans_and_the_same_in_every_form(moorage, collector):
    turn(moorage, SCRIPT, "--model", "large", status=3)
    moorage.run("answer", "s", "deny")
    moorage.run("attach", "s", status=3)
    moorage.run("answer", "s", "allow", "--content", '{"answer": "PRIVATE"}')
    moorage.run("attach", "s")
    turn(moorage, "error PRIVATE", status=1)
    moorage.run("trace", "s")
    moorage.run("trace", "s", env={OTLP + "PROTOCOL": "http/json"})
    binary, text = collector.received
    assert binary.export == text.export == from_json(moorage.run("trace", "s", "--print").stdout)
    assert binary.path == "/v1/traces" and binary.headers["Content-Encoding"] == "gzip"
    assert binary.headers["Content-Type"] == "application/x-protobuf"
    assert "PRIVATE" not in str(binary.export)

    found = spans(collector)[:8]
    place = {span.span_id: n for n, span in enumerate(found)}
    assert [(s.name, place.get(s.parent_span_id), s.status.code) for s in found] == [
        ("session", None, 0),
        ("invoke_agent", 0, 0),
        ("execute_tool execute", 1, 0),
        ("execute_tool execute", 1, 2),
        ("execute_tool execute", 1, 2),
        ("wait permission", 4, 0),
        ("wait question", 1, 0),
        ("invoke_agent", 0, 2),
    ]
    for span in found[1:]:
        parent = found[place[span.parent_span_id]]
        assert parent.start_time_unix_nano <= span.start_time_unix_nano
        assert span.start_time_unix_nano <= span.end_time_unix_nano <= parent.end_time_unix_nano
    expected = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.conversation.id": "s",
        "gen_ai.request.model": "large",
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 5,
        "moorage.cost": 0.5,
    }
    assert {key: attributes(found[1]).get(key) for key in expected} == expected
    assert [attributes(wait)["moorage.status"] for wait in found[5:7]] == ["reject_once", "accept"]
    assert attributes(found[7])["error.type"] == "agent"

    moorage.run("trace", "s", "--with-content")
    full = spans(collector)
    [prompt] = json.loads(attributes(full[1])["gen_ai.input.messages"])
    assert prompt == {"role": "user", "parts": [{"type": "text", "content": SCRIPT}]}
    assert attributes(full[2])["moorage.title"] == "PRIVATE"
    assert "PRIVATE" in full[7].status.message


def test_exports_after_an_event_send_each_span_once_in_bounded_batches(moorage, collector):
    turn(moorage, "tool a; ask b;" + "tool c;" * 600, "--permissions", "ask", status=3)
    [first] = moorage.json("trace", "s")
    assert first["spans"] == 2
    moorage.run("attach", "s", "--permissions", "allow")
    assert moorage.json("trace", "s", "--after", first["last_seq"])[0]["spans"] == 603
    assert len(collector.received) == 3
    pieces = sorted(span.span_id for span in spans(collector))
    moorage.run("trace", "s")
    assert pieces == sorted({span.span_id for span in spans(collector)})


def test_the_variables_are_honoured(moorage, collector):
    turn(moorage, "say hi")
    env = {
        OTLP + "TRACES_ENDPOINT": collector.url + "/own",
        OTLP + "HEADERS": "general=1",
        OTLP + "TRACES_HEADERS": " Authorization = Basic%20a2V5== ,,x-team=a%2Cb",
        OTLP + "COMPRESSION": "none",
        "OTEL_SERVICE_NAME": "fixer",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=other,site=caf%C3%A9",
        "TRACEPARENT": f"00-{'ab' * 16}-{'cd' * 8}-01",
    }
    moorage.run("trace", "s", env=env)
    [post] = collector.received
    names = ["Authorization", "x-team", "general", "Content-Encoding"]
    assert [post.path, *map(post.headers.get, names)] == ["/own", "Basic a2V5==", "a,b", None, None]
    resource = post.export.resource_spans[0].resource
    assert attributes(resource) == {"service.name": "fixer", "site": "café"}
    root, child = spans(collector)
    assert (child.trace_id.hex(), root.parent_span_id.hex()) == ("ab" * 16, "cd" * 8)

    assert b"DISABLED" in moorage.run("trace", "s", env={"OTEL_SDK_DISABLED": "TRUE"}).stderr
    for name, value in [
        (OTLP + "PROTOCOL", "grpc"),
        (OTLP + "TIMEOUT", "5s"),
        (OTLP + "HEADERS", "a=SECRET%0d%0aInjected: 1"),
        (OTLP + "HEADERS", "Authorization: SECRET"),
        (OTLP + "ENDPOINT", collector.url.removeprefix("http://")),
        ("TRACEPARENT", "00-abc"),
    ]:
        error = moorage.run("trace", "s", env={name: value}, status=2).stderr.decode()
        assert name in error and "SECRET" not in error
    missing = {OTLP + "CERTIFICATE": str(moorage.home / "missing")}
    assert b"OTLP_CERTIFICATE" in moorage.run("trace", "s", env=missing, status=1).stderr
    assert not collector.received


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_a_collector_that_is_busy_or_refuses(moorage, collector, protocol):
    turn(moorage, "say hi")
    moorage.env[OTLP + "PROTOCOL"] = protocol
    collector.statuses = [401, None, 503]
    assert b"HTTP 401" in moorage.run("trace", "s", status=1).stderr
    late = moorage.run("trace", "s", env={OTLP + "TIMEOUT": "1000"}, status=1)
    assert b"took 0 of 2 spans" in late.stderr
    collector.reply.partial_success.rejected_spans = 1
    collector.reply.partial_success.error_message = "too old"
    [result] = moorage.json("trace", "s", status=1)
    assert (result["spans"], result["rejected"], result["warning"]) == (2, 1, "too old")


def test_a_private_certificate_is_trusted_only_when_named(moorage, tmp_path):
    turn(moorage, "say hi")
    make = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key
        -out certificate -subj /CN=collector -addext subjectAltName=IP:127.0.0.1"""
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    certificate, key = str(tmp_path / "certificate"), str(tmp_path / "key")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with collecting(tls) as server:
        moorage.env.update({OTLP + "CLIENT_CERTIFICATE": certificate, OTLP + "CLIENT_KEY": key})
        line = ["trace", "s", "--endpoint", server.url]
        assert b"certificate" in moorage.run(*line, status=1).stderr
        moorage.run(*line, env={OTLP + "CERTIFICATE": certificate})
        assert len(spans(server)) == 2
