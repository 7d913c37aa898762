"""Ways to pass each limit of docs/limits.md. As a program, it tries one and prints the refusal."""

import contextlib
import getpass
import http.server
import json
import os
import resource
import subprocess
import sys
import tarfile
import threading
from functools import cached_property
from pathlib import Path

from command import AGENT, BUILD

MIB = 1 << 20
EXCESSES = {}


def excess(row, refusal):
    """Registers a function for a row of the table. `refusal` is a pattern for "code: message"."""

    def register(function):
        EXCESSES[row] = refusal, function
        return function

    return register


class Host:
    def __init__(self, library):
        self.library = library
        self.client = library.Client()

    def create(self, **options):
        return self.client.create_sandbox(**{"provider": "local", **options})

    def create_in_vain(self, provider, options):
        """At a site that cannot destroy a sandbox either."""
        try:
            self.create(provider=provider, provider_options=options)
        finally:
            for left in list(self.client.sandboxes()):
                self.client.sandbox(left.id).forget()

    @cached_property
    def box(self):
        return self.create()

    def session(self, **options):
        return self.box.create_session(agent_command=str(AGENT), **options)

    def replace(self, program, text):
        """The working folder comes first in the PATH of the host and of its sandboxes."""
        Path(program).write_text(f"#!/bin/sh\n{text}\n")
        Path(program).chmod(0o755)
        return self

    def with_sparse_file(self):
        self.box.exec(["truncate", "-s", "1T", "large"])
        return self.box

    def command(self, *args, **options):
        """What it printed last."""
        done = subprocess.run([BUILD / "moorage", *args], capture_output=True, **options)
        return (done.stdout + done.stderr).decode()[-2000:]

    def skill(self, name):
        return self.library.NamedPrompt(name=name, description="a", prompt="b")

    def key(self, name, value):
        return self.library.OutsideKey(name=name, value=value, host="api.test")


def archive_of(name):
    entry = tarfile.TarInfo(name).tobuf(tarfile.GNU_FORMAT)
    return entry + bytes(1024)


def request(number, method, **params):
    message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    return json.dumps(message).encode() + b"\n"


def send_to_mcp(host, arguments):
    return host.command("mcp", "--sandbox", host.box.id, input=b'{"id":1,"a":' + arguments + b"\n")


def sparse(name):
    Path(name).touch()
    os.truncate(name, 1 << 40)
    return str(Path(name).resolve())


for row, refusal, function in [
    ("JSON's nesting", "100 levels", lambda h: send_to_mcp(h, b"[" * MIB)),
    ("JSON's values", "2000000 values", lambda h: send_to_mcp(h, b"[" + b"0," * 8 * MIB)),
    ("A session's or turn's id", "invalid: .*200 bytes", lambda h: h.session(id="x" * 201)),
    ("Metadata", "limit: .*16 KiB", lambda h: h.session(metadata={"a": "x" * (16 << 10)})),
    ("A prompt", "limit: .*60 MiB", lambda h: h.session().prompt("x" * 60 * MIB)),
    (
        "A prompt on the command's stdin",
        "32 MiB",
        lambda h: h.command(
            "run", "--sandbox", h.box.id, "--agent-command", AGENT, "-", input=b"x" * 33 * MIB
        ),
    ),
    (
        "An attachment",
        "limit: .*33554432",
        lambda h: h.session().prompt("a", attachments=[h.library.Attachment(path=sparse("a"))]),
    ),
    (
        "A profile",
        "limit: .*1 MiB",
        lambda h: h.session(profile=h.library.Profile(system_prompt="x" * MIB)),
    ),
    (
        "A list in a profile",
        "limit: .*256",
        lambda h: h.session(
            profile=h.library.Profile(skills=[h.skill(f"s{n}") for n in range(257)])
        ),
    ),
    ("Labels", "limit: .*64", lambda h: h.create(labels={f"a{n}": "" for n in range(65)})),
    ("A label with its value", "limit: .*1024", lambda h: h.create(labels={"a": "x" * 1024})),
    ("Time to live", "invalid: .*3650", lambda h: h.create(ttl=3651 * 86400)),
    ("A manifest's file", "limit: .*16777216", lambda h: h.create(manifest_file=sparse("a"))),
    ("A snapshot's tags and paths", "limit: .*1 MiB", lambda h: h.box.snapshot(tags=["x" * MIB])),
    ("Arguments and variables", "limit: .*4 MiB", lambda h: h.box.exec(["x" * 1024] * 4096)),
    (
        "Output that `exec` collects",
        "limit: .*256 MiB",
        lambda h: h.box.exec(["sh", "-c", "yes & yes >&2"]),
    ),
    (
        "A patch, or other output of git",
        "limit: .*256 MiB",
        lambda h: h.replace("git", "exec yes").box.git_status(),
    ),
    ("A process's id", "invalid: .*1024", lambda h: h.box.spawn(["true"], id="x" * 1025)),
    (
        "One `poll` of a process",
        "invalid: .*16 MiB",
        lambda h: h.box.spawn(["true"]).poll(limit=16 * MIB + 1),
    ),
    (
        "A terminal's columns or rows",
        "invalid: .*10000",
        lambda h: h.box.spawn(["true"], terminal=h.library.TerminalSize(columns=10001, rows=1)),
    ),
    ("A cell of code", "limit: .*1 MiB", lambda h: h.box.run_code("python", "#" * (MIB + 1))),
    (
        "A cell's output and results",
        "limit: .*64 MiB",
        lambda h: h.box.run_code("python", "for _ in range(200): print('x' * 2**20)"),
    ),
    ("One `read_file`", "limit: .*256 MiB", lambda h: h.with_sparse_file().read_file("large")),
    ("One `pack`", "limit: .*256 MiB", lambda h: h.with_sparse_file().pack()),
    (
        "A listing, or a step of a search",
        "limit: .*256 MiB",
        lambda h: list(h.replace("find", "exec yes").box.list_files(user=getpass.getuser())),
    ),
    (
        "A path to resolve, or a name to `unpack`",
        "limit: .*4095",
        lambda h: h.box.unpack(archive_of("a/" * 2048 + "a")),
    ),
    ("Globs", "limit: .*1000", lambda h: list(h.box.search("a", globs=["{a,b}" * 200]))),
    ("Context around a match", "invalid: .*100", lambda h: list(h.box.search("a", context=101))),
    (
        "Entries in an allow-list",
        "limit: .*1000",
        lambda h: h.create(provider="bubblewrap", allow_hosts=[f"a{n}.test" for n in range(1001)]),
    ),
    (
        "Keys that stay outside",
        "limit: .*1000",
        lambda h: h.create(
            provider="bubblewrap", keys=[h.key(f"K{n}", "dummy-key") for n in range(1001)]
        ),
    ),
    (
        "One such key",
        "invalid: .*8192",
        lambda h: h.create(provider="bubblewrap", keys=[h.key("K", "x" * 8193)]),
    ),
    (
        "A message from the client",
        '(?s)64 MiB.*"id":2,"result"',
        lambda h: send_to_mcp(h, bytes(65 * MIB) + b"\n" + request(2, "ping")),
    ),
    (
        "A ready-made tool's `max_output`",
        "invalid: .*1048576",
        lambda h: h.box.call_tool("list_files", max_output=MIB + 1),
    ),
]:
    excess(row, refusal)(function)


@excess("Turns waiting in a session", "limit: .*1000")
def queue_turns(host):
    session = host.session()
    for _ in range(1001):
        session.prompt("hang")


@excess("A message from the agent", "64 MiB")
def print_a_long_line(host):
    turn = host.session().prompt(f"big {65 * MIB}")
    return [event.message for event in turn.events() if event.from_ == "system"]


@excess("A host tool's arguments or result", "failed.*1 MiB")
def return_too_much(host):
    host.client.register_tool("much", "Gives much", host.library.tool(lambda _: "x" * (MIB + 1)))
    return host.session(tools=["much"]).prompt("mcp host much {}").result().text


@excess("A line that a search finds", "^4000$")
def search_a_long_line(host):
    host.box.write_file("a", b"x" * 8 * MIB)
    return max(len(match.text) for match in host.box.search("x"))


@excess("A name in a download", "io: .*too long")
def download_a_long_name(host):
    Path("archive").write_bytes(archive_of("a/" * 8192 + "a"))
    host.replace("tar", f"cat {Path.cwd()}/archive").box.download(".", "out")


@excess("Exposed ports", "limit: .*64")
def expose_ports(host):
    box = host.create(provider="bubblewrap")
    for port in range(1, 66):
        box.expose(port)


@excess("A kubeconfig or a pod's template", "limit: .*16 MiB")
def multiply_aliases(host):
    levels = [f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]" for n in range(1, 30)]
    Path("config").write_text("\n".join(["a0: &a0 x", *levels]))
    os.environ["KUBECONFIG"] = "config"
    host.create(provider="kubernetes")


class Endless(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()
        with contextlib.suppress(OSError):
            while True:
                self.wfile.write(bytes(MIB))

    do_GET = do_POST


@excess("An HTTP reply that is read whole", "limit: .*67108864")
def fetch_an_endless_reply(host):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Endless)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    options = {"url": f"http://127.0.0.1:{server.server_port}", "health_timeout": "0"}
    host.create_in_vain("sandbox-agent", options)


@excess("What a remote shell prints before a command", "limit: .*16 MiB")
def greet_without_end(host):
    greeter = 'case " $* " in *" -G "*) ;; *) exec yes ;; esac'  # -G only prints the settings
    host.replace("ssh", greeter).create_in_vain("ssh", {"host": "box"})


def main(row):
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    import moorage

    try:
        print(EXCESSES[row][1](Host(moorage)))
    except moorage.Error as error:
        print(f"{error.code}: {error.message}")


if __name__ == "__main__":
    main(sys.argv[1])
