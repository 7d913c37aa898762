"""Providers and stores that are written in Python."""

import asyncio
import contextlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import moorage
import pytest
from conftest import AGENT
from provider import FolderProvider
from store import DictStore


class Nested(moorage.Provider):
    """Keeps its sandboxes in those of another provider, on the same client."""

    def __init__(self, client):
        self.client = client

    def create(self, spec):
        info = self.client.create_sandbox(provider="local").describe()
        return moorage.SandboxLayout(*[info.workspace] * 3, reference=info.id)

    def run(self, command):
        done = self.client.sandbox(command.sandbox.reference).exec(
            command.argv, input=command.input
        )
        return {"exit_code": done.exit_code, "stdout": done.stdout, "stderr": done.stderr}

    def destroy(self, sandbox):
        self.client.sandbox(sandbox.reference).destroy()


def test_plugins_call_back_into_the_library():
    with moorage.Client(store_driver=DictStore()) as client:
        client.register_provider("nested", Nested(client))
        sandbox = client.create_sandbox(provider="nested")
        try:
            session = sandbox.create_session(agent_command=AGENT)
            assert session.prompt("say hi").result().text == "hi"
        finally:
            sandbox.destroy()


def test_blocked_methods_hold_up_no_others(client, tmp_path):
    together = threading.Barrier(40, timeout=60)

    class Meeting(FolderProvider):
        def create(self, spec):
            together.wait()
            raise moorage.DeniedError("we met", retryable=True)

    client.register_provider("meeting", Meeting(tmp_path))
    with ThreadPoolExecutor(40) as pool:
        calls = [pool.submit(client.create_sandbox, provider="meeting") for _ in range(40)]
    assert {(c.exception().code, c.exception().retryable) for c in calls} == {("denied", True)}


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda spec: 1 / 0, "create raised ZeroDivisionError"),
        (lambda spec: moorage.SandboxLayout("/", "/", 3), "state: must be a string"),
        (lambda spec: None, "create"),
    ],
)
def test_a_faulty_method_fails_the_call(client, tmp_path, create, message):
    provider = FolderProvider(tmp_path)
    provider.create = create
    client.register_provider("faulty", provider)
    with pytest.raises(moorage.PluginError, match=message):
        client.create_sandbox(provider="faulty")


def test_async_methods_run_on_the_loop(client, tmp_path):
    inner = FolderProvider(tmp_path)

    class Awaiting(moorage.AsyncProvider):
        async def create(self, spec):
            assert threading.current_thread() is threading.main_thread()
            return inner.create(spec)

        async def run(self, command):
            return await asyncio.to_thread(inner.run, command)

        async def destroy(self, sandbox):
            inner.destroy(sandbox)

    async def main():
        async with moorage.AsyncClient(store_driver=DictStore()) as awaiting:
            await awaiting.register_provider("awaiting", Awaiting())
            sandbox = await awaiting.create_sandbox(provider="awaiting")
            assert (await sandbox.exec(["cat"], input=b"\xff")).stdout == b"\xff"
            await sandbox.destroy()

    asyncio.run(main())
    with pytest.raises(TypeError, match="needs an AsyncClient"):
        client.register_provider("awaiting", Awaiting())


class Slow(FolderProvider):
    """Its `create` makes nothing until it is let go on."""

    def __init__(self, root):
        super().__init__(root)
        self.go_on, self.made = threading.Event(), threading.Event()

    def create(self, spec):
        self.go_on.wait(60)
        layout = super().create(spec)
        self.made.set()
        return layout


@pytest.mark.parametrize("closes", [False, True], ids=["client stays", "client closes"])
def test_a_sandbox_made_after_its_call_gave_up_is_destroyed(client, tmp_path, closes):
    provider = Slow(tmp_path / "made")
    with moorage.Client() as own:
        own.register_provider("slow", provider)
        with pytest.raises(moorage.DeadlineError):
            own.create_sandbox(provider="slow", deadline=1)
        threading.Timer(0.2, provider.go_on.set).start()
        if closes:
            own.close()
        assert provider.made.wait(10)
        give_up = time.monotonic() + 10
        while any((tmp_path / "made").iterdir()) or list(client.sandboxes()):
            assert time.monotonic() < give_up, "the sandbox is still there"
            time.sleep(0.02)


class Stumbling(DictStore):
    """Fails one call, once `calls_left` has run out."""

    calls_left = -1

    def count_down(self):
        self.calls_left -= 1
        if self.calls_left == -1:
            raise moorage.StoreError("it stumbled")

    def get(self, key):
        if key.kind == "sandbox":
            self.count_down()
        return super().get(key)

    def commit(self, commit):
        super().commit(commit)  # as when only the reply is lost
        if commit.log:
            self.count_down()


def test_a_fork_that_fails_leaves_nothing():
    store = Stumbling()
    with moorage.Client(store_driver=store) as client:
        sandbox = client.create_sandbox(provider="local")
        session = sandbox.create_session(agent_command=AGENT)
        session.prompt("say hi").result()
        try:
            for calls in itertools.count():
                store.calls_left = calls
                with contextlib.suppress(moorage.StoreError):
                    session.fork()
                    break
                assert [info.id for info in client.sandboxes()] == [sandbox.id]
                assert [info.id for info in client.sessions()] == [session.id]
            assert calls > 2
        finally:
            store.calls_left = -1
            for info in list(client.sandboxes()):
                client.sandbox(info.id).destroy()


def test_a_missing_method_is_named(client):
    with pytest.raises(TypeError, match="provider.create"):
        client.register_provider("empty", object())
