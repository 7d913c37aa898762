"""Threads, signals, cancellation, fork and exit."""

import asyncio
import gc
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import moorage
import pytest
from conftest import script

ANNOUNCE_AND_SLEEP = ["sh", "-c", "echo $$; exec sleep 600"]


def thread_count():
    return len(os.listdir("/proc/self/task"))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_killed(output):
    eventually(lambda: not os.path.exists(f"/proc/{int(output.data)}"))


def test_ctrl_c_cancels_the_call(sandbox):
    seen = []

    def interrupt_soon(output):
        seen.append(output)
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        sandbox.exec(ANNOUNCE_AND_SLEEP, on_output=interrupt_soon)
    signal.signal(signal.SIGINT, previous)
    assert_killed(seen[0])
    assert sandbox.exec(["true"]).exit_code == 0


def test_a_callback_may_call_the_library_and_raise(sandbox):
    def fail(output):
        raise KeyError(output, sandbox.exec(["echo", "inner"]).stdout)

    with pytest.raises(KeyError) as caught:
        sandbox.exec(ANNOUNCE_AND_SLEEP, on_output=fail)
    assert caught.value.args[1] == b"inner\n"
    assert_killed(caught.value.args[0])


def test_cancelling_a_task_cancels_its_call(sandbox):
    async def main():
        async with moorage.AsyncClient() as client:
            twin, outputs = await client.sandbox(sandbox.id), asyncio.Queue()
            task = asyncio.create_task(twin.exec(ANNOUNCE_AND_SLEEP, on_output=outputs.put))
            output = await outputs.get()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert_killed(output)

    asyncio.run(main())


def test_a_slow_callback_pauses_the_command(sandbox, tmp_path):
    finished = []

    def dawdle(output):
        if not finished:
            time.sleep(0.5)
            finished.append((tmp_path / "done").exists())

    sandbox.exec(["sh", "-c", "head -c 50000000 /dev/zero; :>done"], cwd=tmp_path, on_output=dawdle)
    assert finished == [False] and (tmp_path / "done").exists()


def test_threads_share_a_client(sandbox):
    words = [str(n).encode() for n in range(64)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda word: sandbox.exec(["cat"], input=word).stdout, words)) == words


def test_a_thousand_calls_need_no_more_threads(session):
    turn = session.prompt("say go; hang")

    async def main():
        client = moorage.AsyncClient()
        twin, started = (await client.attach(session.id)).turn(turn.id), asyncio.Semaphore(0)
        before = thread_count()

        def note(event):
            if event.text:
                started.release()

        calls = [asyncio.create_task(twin.result(on_event=note)) for _ in range(1000)]
        for _ in calls:
            await started.acquire()
        assert thread_count() < before + 16
        session.cancel()
        assert {result.status for result in await asyncio.gather(*calls)} == {"cancelled"}
        await client.close()

    asyncio.run(main())


def test_a_dropped_iterator_ends_its_call(session):
    next(session.events(follow=True))
    assert not session._connection.pump.receivers


def test_closing_the_client_ends_calls_of_other_threads(client, sandbox):
    started = threading.Event()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(sandbox.exec, ANNOUNCE_AND_SLEEP, on_output=lambda _: started.set())
        assert started.wait(30)
        client.close()
        assert isinstance(call.exception(30), moorage.ClosedError | moorage.CancelledError)


def test_a_forgotten_client_takes_its_threads_with_it():
    before = thread_count()
    for _ in range(10):
        moorage.Client(store="memory:")
    gc.collect()
    eventually(lambda: thread_count() <= before)


def test_a_forked_child_needs_its_own_client(session):
    program = """
        import os, sys, moorage
        client = moorage.Client()
        session = client.attach(sys.argv[1])
        events = session.events(follow=True)
        next(events)
        if not os.fork():
            for use in (session.describe, lambda: list(events)):
                try:
                    use()
                except moorage.ClosedError as error:
                    print("fork" in str(error))
            client.close()
            with moorage.Client() as own:
                print(own.attach(session.id).prompt("say child").result().text, flush=True)
            sys.exit()
        print(os.wait()[1], session.prompt("say parent").result().text)
    """
    assert script(program, session.id).split() == ["True", "True", "child", "0", "parent"]


def test_exit_while_busy(sandbox):
    program = """
        import contextlib, sys, threading, moorage
        sandbox, busy = moorage.Client().sandbox(sys.argv[1]), threading.Event()
        def flood():
            with contextlib.suppress(moorage.Error):
                sandbox.exec(["yes"], on_output=lambda output: busy.set())
        for _ in range(4):
            threading.Thread(target=flood, daemon=True).start()
        print(busy.wait(30))
    """
    assert script(program, sandbox.id) == "True\n"


def test_daemon_threads_end_in_silence(sandbox):
    program = """
        import atexit, os, sys, threading
        os.dup2(1, 2)
        threads = []
        atexit.register(lambda: [thread.join(30) for thread in threads])  # runs after moorage's
        import moorage
        sandbox, started = moorage.Client().sandbox(sys.argv[1]), threading.Semaphore(0)
        def follow():
            for _ in sandbox.statuses():
                started.release()
        for _ in range(4):
            threads.append(threading.Thread(target=follow, daemon=True))
            threads[-1].start()
            started.acquire()
    """
    assert script(program, sandbox.id) == ""


def test_a_forked_child_loses_nothing_when_its_parent_closes(tmp_path):
    program = """
        import os, sys, moorage
        parent = moorage.Client(store=sys.argv[1])
        (opened, tell_opened), (closed, tell_closed) = os.pipe(), os.pipe()
        if not os.fork():
            child = moorage.Client(store=sys.argv[1])
            os.write(tell_opened, b".")
            os.read(closed, 1)
            print(child.create_sandbox(provider="local").id, flush=True)
            os._exit(0)
        os.read(opened, 1)
        parent.close()
        os.write(tell_closed, b".")
        os.wait()
    """
    store = f"sqlite:{tmp_path}/forked.db"
    made = script(program, store).strip()
    with moorage.Client(store=store) as later:
        later.sandbox(made).destroy()
