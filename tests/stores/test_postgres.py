"""The PostgreSQL store, on a real server."""

import asyncio
import contextlib
import importlib
import itertools
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from command import BUILD, ROOT, Moorage, json_lines, wait_until
from engines import postgres
from ordeal import AGENT_FLAGS, Ordeal, counted, survive
from relay import Relay, TlsProxy
from standin import make_certificate

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not postgres.programs(), reason="PostgreSQL is not installed"),
]
PASSWORD = "hunter2"


@pytest.fixture(scope="module")
def server():
    # The server may crash here, but not its machine.
    with postgres.Postgres(fsync="off") as server:
        yield server


@pytest.fixture(scope="module")
def library():
    env = {**os.environ, "MOORAGE_BUILD": str(BUILD), "PYTHON": sys.executable}
    subprocess.run([ROOT / "python/ci", "build"], env=env, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BUILD / "python")
        return importlib.import_module("moorage")


@pytest.fixture
def schema():
    return f"test_{uuid.uuid4().hex}"


@pytest.fixture
def moorage(server, schema, tmp_path):
    command = Moorage(tmp_path / "home")
    command.env["MOORAGE_STORE"] = server.url(schema=schema)
    yield command
    command.close()


@pytest.fixture
def relay(server, schema):
    with tempfile.TemporaryDirectory() as folder:
        relay = Relay(Path(folder), server.socket)
        relay.url = server.url(schema=schema, host=folder)
        yield relay
        relay.close()


@pytest.fixture
def client(library, moorage, relay):
    with library.Client(home=moorage.home, store=relay.url) as client:
        yield client


def is_commit(request):
    """Only a commit binds fifteen binary parameters."""
    return b"\0\x0f" + b"\0\x01" * 15 in request


def run_line(moorage, script, *options):
    return ["run", *moorage.scripted(provider="local"), "--session", "s", *options, script]


def test_the_store_checks_pass(client, server, schema):
    checks = list(client.check_store())
    assert [check for check in checks if not check.ok] == []
    assert len(checks) > 10
    tables = ("records WHERE id <> 'place'", "entries")
    left = " + ".join(f"(SELECT count(*) FROM {schema}.{table})" for table in tables)
    assert server.sql(f"SELECT {left}") == "0"


def test_the_reaper_of_a_copied_database_leaves_the_originals_agent(moorage, server, schema):
    server.sql(f"CREATE DATABASE {schema}")
    moorage.env["MOORAGE_STORE"] = server.url(database=schema)
    moorage.run(*run_line(moorage, "crash"), status=1)
    server.sql(f"CREATE DATABASE copy_{schema} TEMPLATE {schema}")
    moorage.run("run", "--session", "s", "say one")
    done = moorage.json("reap", "--store", server.url(database=f"copy_{schema}"))
    assert [(item["action"], item["subject"]) for item in done] == [("skipped", "s")]
    assert [item["action"] for item in moorage.json("reap")] == ["pruned"]


def test_the_checks_pass_when_commits_lose_their_answers(client, relay):
    count = itertools.count()
    relay.loses_answer = lambda request: is_commit(request) and next(count) % 3 == 0
    assert [check for check in client.check_store() if not check.ok] == []
    assert relay.lost > 20


@pytest.mark.parametrize("hosts", [1, 3])
def test_turns_outlive_their_hosts(moorage, hosts):
    chance, kills = random.Random(hosts), 0
    while kills < 40:
        ordeal = Ordeal(moorage, moorage.scripted(AGENT_FLAGS), uuid.uuid4().hex)
        moorage.run("sandbox", "rm", survive(ordeal, hosts, chance))
        kills += len(ordeal.kills)


@pytest.mark.parametrize("crash", [False, True])
def test_a_turn_outlasts_a_restart_of_the_server(moorage, server, crash):
    script = f"count 200 2; sh until [ -e {moorage.home}/go ]\ndo sleep 0.05\ndone; count 200"
    host = moorage.start(*run_line(moorage, script, "--json"))
    printed = b""
    while b"agent_message_chunk" not in printed:
        printed += os.read(host.stdout.fileno(), 4096) or pytest.fail(host.stderr.read().decode())
    server.stop(crash)
    (moorage.home / "go").touch()
    server.start()
    *events, last = json_lines(printed + host.communicate(timeout=120)[0])
    assert last["result"]["text"] == counted(200) * 2
    assert events == [event for event in moorage.json("events", "s") if event["turn"]]


def test_an_outage_neither_fails_nor_stretches_a_turn_that_ended_in_time(moorage, server):
    line = run_line(moorage, "count 50 10", "--json", "--timeout", "5")
    host = moorage.start(*line)
    assert any(b"agent_message_chunk" in line for line in host.stdout)
    server.stop()
    time.sleep(7)
    server.start()
    result = json_lines(host.stdout.read())[-1]["result"]
    assert result["status"] == "completed" and result["duration"] < 5


def test_a_small_commit_is_one_round_trip(client, relay):
    sandbox = client.create_sandbox(provider="local")
    relay.requests.clear()
    sandbox.label(set={"a": "b"})
    *reads, commit = relay.requests
    assert is_commit(commit)
    assert all(sandbox.id.encode() in read and not is_commit(read) for read in reads)


def listeners(server):
    return server.sql("SELECT pid FROM pg_stat_activity WHERE query ~ '^(LISTEN|SELECT$)'").split()


@pytest.mark.parametrize("mishap", [None, "cut", "silence"])
def test_a_watcher_hears_of_another_hosts_commit(moorage, server, relay, mishap):
    """A deleted session is news that only the store has, once the agent has ended."""
    moorage.run(*run_line(moorage, "die"), status=1)
    watcher = moorage.start("events", "s", "--follow", "--store", relay.url)
    wait_until(lambda: any(request.endswith(b"SELECT\0") for request in relay.requests))
    if mishap == "cut":
        server.sql("".join(f"SELECT pg_terminate_backend({pid});" for pid in listeners(server)))
    if mishap == "silence":
        relay.silenced.add(max(relay.open, key=lambda connection: connection.fileno()))
    moorage.run("sessions", "rm", "s")
    assert b'there is no session "s"' in watcher.communicate(timeout=120)[1]


def test_a_frozen_host_holds_up_nobody(moorage, server):
    host = moorage.start(*run_line(moorage, "count 100000 1", "--turn", "t"), stdout=None)
    wait_until(lambda: [s for s in moorage.json("sessions") if s["status"] == "running"])
    for _ in range(20):
        host.send_signal(signal.SIGCONT)
        moorage.run("sessions")
        host.send_signal(signal.SIGSTOP)
        writing = "SELECT count(*) FROM pg_stat_activity WHERE backend_xid IS NOT NULL"
        wait_until(lambda writing=writing: server.sql(writing) == "0")
    moorage.run("cancel", "s")
    host.send_signal(signal.SIGCONT)
    assert host.wait(120) == 1
    log = moorage.json("events", "s")
    assert [event["seq"] for event in log] == list(range(1, len(log) + 1))


def test_a_silent_server_meets_deadlines_and_cancellation(library, moorage, relay):
    async def listing(client):
        return [info async for info in client.sandboxes()]

    async def main():
        async with library.AsyncClient(home=moorage.home, store=relay.url) as client:
            relay.silenced |= relay.open
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(listing(client), 0.2)
            assert await listing(client) == []

    asyncio.run(main())
    with library.Client(home=moorage.home, store=relay.url) as client:
        relay.silenced |= relay.open
        with pytest.raises(library.Error) as raised:
            client.sandbox("local/none", deadline=0.2)
        assert raised.value.code == "deadline"
        assert list(client.sandboxes()) == []


def test_connections_are_bounded(library, moorage, relay):
    with library.Client(home=moorage.home, store=f"{relay.url}&connections=2") as client:
        with ThreadPoolExecutor(16) as pool:
            assert not any(pool.map(lambda _: list(client.sessions()), range(400)))
    assert relay.most_open == 2


def test_hosts_create_the_schema_at_the_same_moment(moorage, server, schema):
    """They are held at the lock that orders them, and then let go together."""
    with subprocess.Popen(server.psql(), stdin=-1, stdout=-1, env={}, text=True) as gate:
        print(
            f"SELECT pg_advisory_lock(hashtext('moorage'), hashtext('{schema}'));",
            file=gate.stdin,
            flush=True,
        )
        gate.stdout.readline()
        hosts = [moorage.start("sessions") for _ in range(6)]
        wait_until(lambda: server.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "6")
    assert [(host.communicate(timeout=120)[1], host.returncode) for host in hosts] == [(b"", 0)] * 6


def test_schemas_are_kept_apart(moorage, server):
    sandbox = moorage.sandbox("--provider", "local")
    assert moorage.json("sandbox", "ls", "--store", server.url()) == []
    assert [info["id"] for info in moorage.json("sandbox", "ls")] == [sandbox]


def test_a_newer_schema_is_refused(moorage, server, schema):
    moorage.run("sessions")
    server.sql(f"UPDATE {schema}.moorage_version SET version = 2")
    assert b"use a newer Moorage" in moorage.run("sessions", status=1).stderr
    server.sql(f"UPDATE {schema}.moorage_version SET version = 1")


def test_a_role_needs_only_its_own_schema(moorage, server, schema):
    server.sql(f"CREATE ROLE {schema} LOGIN PASSWORD '{PASSWORD}@/'")
    url = server.url(f"{schema}:{PASSWORD}%40%2F", schema=schema)
    assert b"permission denied" in moorage.run("sessions", "--store", url, status=1).stderr
    server.sql(f"CREATE SCHEMA AUTHORIZATION {schema}")
    assert b"hello" in moorage.run(*run_line(moorage, "hello", "--store", url)).stdout


@pytest.mark.parametrize(
    ("url", "code", "words"),
    [
        ("postgresql://me:{password}@/postgres?host={here}", "denied", "authentication failed"),
        ("postgresql://me@/postgres?host={here}", "denied", "PGPASSWORD"),
        ("postgres://postgres:{password}@/none?host={here}", "not_found", '"none" does not'),
        ("postgresql://me:{password}@/db?host={here}/none", "unavailable", "No such file"),
        ("postgresql://me:a@{password}@/db?host={here}", "invalid", "%40"),
        ("postgresql://me:a/{password}@/db?host={here}", "invalid", "%2F"),
        ("postgresql://me:{password}%zz@/db?host={here}", "invalid", "percent-encoded"),
        ("postgresql:///db?host={here}&password=a&{password}", "invalid", "percent-encoded"),
        ("postgresql://me:{password}@/db?host={here}&schema=My-Own", "invalid", "schema"),
        ("postgresql://me:{password}@/db?host={here}&connections=0", "invalid", "connections"),
        ("postgresql:me:{password}", "invalid", "postgresql://HOST"),
    ],
)
def test_errors_name_the_cause_and_never_the_password(library, server, tmp_path, url, code, words):
    with pytest.raises(library.Error) as raised:
        library.Client(home=tmp_path, store=url.format(password=PASSWORD, here=server.folder))
    assert (raised.value.code, words in str(raised.value)) == (code, True), raised.value
    assert PASSWORD not in str(raised.value)


def test_a_database_that_cannot_hold_any_text_is_refused(moorage, server):
    server.sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    refusal = moorage.run("sessions", "--store", server.url(database="latin"), status=1)
    assert b"UTF8, not LATIN1" in refusal.stderr


@pytest.mark.skipif(not postgres.PGBOUNCER.exists(), reason="PgBouncer is not installed")
class TestBehindAPooler:
    @pytest.fixture
    def pooler(self, server, request):
        with server.pooler(getattr(request, "param", "transaction")) as folder:
            yield folder

    @pytest.mark.parametrize("pooler", ["transaction", "session"], indirect=True)
    def test_two_schemas_pass_the_checks_at_once(self, library, server, schema, pooler, tmp_path):
        def failed_checks(schema):
            url = server.url(host=pooler, schema=schema)
            with library.Client(home=tmp_path, store=url) as client:
                return [check for check in client.check_store() if not check.ok]

        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(failed_checks, [schema, f"{schema}_2"])) == [[], []]

    def test_nothing_is_left_for_other_programs(self, moorage, server, schema, pooler):
        url = server.url(host=pooler, schema=schema)
        assert b"hello" in moorage.run(*run_line(moorage, "hello", "--store", url)).stdout
        left = """SELECT name FROM pg_settings WHERE source = 'session' AND setting != reset_val
                    AND name NOT IN ('application_name', 'client_encoding')
                  UNION SELECT name FROM pg_prepared_statements
                  UNION SELECT pg_listening_channels()"""
        assert server.sql(left, host=pooler) == ""

    @pytest.mark.parametrize("pooled", ["watcher", "writer"])
    def test_a_watcher_hears_of_a_commit(self, moorage, server, schema, pooler, pooled):
        stores = {"watcher": [], "writer": []}
        stores[pooled] = ["--store", server.url(host=pooler, schema=schema)]
        moorage.run(*run_line(moorage, "die"), status=1)
        watcher = moorage.start("events", "s", "--follow", *stores["watcher"])
        watching = "SELECT pid FROM pg_stat_activity WHERE query ~ '^(SELECT$|SELECT txid)'"
        wait_until(lambda: server.sql(watching))
        moorage.run("sessions", "rm", "s", *stores["writer"])
        assert b'there is no session "s"' in watcher.communicate(timeout=60)[1]


def over_tls(certificate, schema, *ports):
    hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
    query = f"schema={schema}&sslmode=verify-ca&sslrootcert={certificate}"
    return f"postgresql://postgres@{hosts}/postgres?{query}"


def test_a_turn_follows_a_failover_over_tls(schema, tmp_path):
    """The first address is silent, and the second a standby that never takes over."""
    certificate = make_certificate(tmp_path)
    with contextlib.ExitStack() as stack:
        start = lambda like: stack.enter_context(postgres.Postgres(like, certificate, fsync="off"))  # noqa: E731
        primary = start(None)
        bystander, heir = start(primary), start(primary)
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = '2 (*)'; SELECT pg_reload_conf()")
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        moorage = stack.enter_context(contextlib.closing(Moorage(tmp_path / "home")))
        moorage.env["MOORAGE_STORE"] = over_tls(certificate, schema, heir.port)
        url = over_tls(certificate, schema, silent, bystander.port, primary.port, heir.port)

        script = f"count 50; sh until [ -e {moorage.home}/go ]\ndo sleep 0.05\ndone; count 50"
        host = moorage.start(*run_line(moorage, script, "--json", "--store", url))
        begun = any(b"agent_message_chunk" in line for line in host.stdout)
        primary.stop(crash=True)
        heir.sql("SELECT pg_promote()")
        assert begun, host.stderr.read()
        (moorage.home / "go").touch()
        assert json_lines(host.stdout.read())[-1]["result"]["text"] == counted(50) * 2


def test_the_end_of_a_large_tls_record_is_not_waited_for(moorage, server, schema, tmp_path):
    moorage.run(*run_line(moorage, "count 150"))
    certificate = make_certificate(tmp_path)
    with contextlib.closing(TlsProxy(certificate, server.socket)) as proxy:
        url = over_tls(certificate, schema, proxy.port)
        assert moorage.json("events", "s", "--store", url) == moorage.json("events", "s")
    assert (proxy.full_records > 0, proxy.connections) == (True, 1)
