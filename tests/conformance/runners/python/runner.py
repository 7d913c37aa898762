"""Makes the calls that the conformance driver sends, on Client or on AsyncClient."""

import asyncio
import contextlib
import datetime
import inspect
import json
import keyword
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path

import moorage
from provider import FolderProvider
from store import DictStore


@moorage.tool
def echo(request):
    if "fail" in request.arguments:
        raise ValueError("told to fail")
    return json.dumps(request.arguments)


class OutageNoter:
    def __init__(self, folder):
        self.file = Path(folder, "restarted")

    def restart(self, outage):
        self.file.write_text(outage.url)


PLUGINS = {
    "RestartHook": OutageNoter,
    "Provider": lambda at: FolderProvider(Path(at)),
    "StoreDriver": lambda at: DictStore(),
    "Tool": lambda at: echo,
}
handles = {}
output = threading.Lock()


def spelt(name):
    return name + "_" if keyword.iskeyword(name) else name


def plain(value):
    if isinstance(value, bytes):
        return {"$": "bytes", "value": value.hex()}
    if isinstance(value, datetime.datetime):
        return value.isoformat()
    names = [name for cls in type(value).__mro__ for name in inspect.get_annotations(cls)]
    return {name: getattr(value, name) for name in names if not name.startswith("_")}


def requests():
    # Not sys.stdin, whose lock a daemon thread must not hold while Python exits.
    with open(0, closefd=False) as lines:
        yield from map(json.loads, lines)


class Job:
    def __init__(self, request):
        self.request = request
        self.delay = request.get("delay", 0)

    def send(self, **message):
        line = json.dumps({"id": self.request["id"], **message}, default=plain) + "\n"
        with output, open(1, "w", closefd=False) as stream:
            stream.write(line)

    def make(self, value):
        if isinstance(value, list):
            return [self.make(item) for item in value]
        if not (isinstance(value, dict) and "$" in value):
            return value
        inner = value["value"]
        return {
            "bytes": lambda: bytes.fromhex(inner),
            "seconds": lambda: inner,
            "time": lambda: datetime.datetime.fromisoformat(inner.replace("Z", "+00:00")),
            "enum": lambda: getattr(moorage, value["type"])(inner),
            "struct": lambda: getattr(moorage, value["type"])(**self.keywords(inner)),
            "map": lambda: inner,
            "json": lambda: inner,
            "callback": lambda: self.callback(value["name"], self.make(inner)),
            "plugin": lambda: PLUGINS[value["type"]](inner),
        }[value["$"]]()

    def keywords(self, members):
        return {spelt(name): self.make(value) for name, value in members.items()}

    def call(self, client_class):
        request = self.request
        function = client_class
        if "on" in request:
            function = getattr(handles[request["on"]], spelt(request["method"]))
        deadline = {"deadline": request["deadline"]} if "deadline" in request else {}
        options = {**self.keywords(request["options"]), **deadline}
        return function(*self.make(request["arguments"]), **options)

    def finish(self, result):
        if self.request["gives"] == "handle":
            handles[self.request["id"]] = result
        self.send(result=None if self.request["gives"] == "items" else result)

    @contextlib.contextmanager
    def reporting_errors(self):
        try:
            yield
        except moorage.Error as error:
            self.send(error=error)
        except (TypeError, ValueError) as error:
            self.send(error={"code": "invalid", "message": str(error)})
        except (KeyboardInterrupt, asyncio.CancelledError):
            self.send(error={"code": "cancelled", "message": "cancelled"})
        except Exception as error:
            self.send(broken=repr(error))


class BlockingJob(Job):
    def report(self, **message):
        self.send(**message)
        time.sleep(self.delay)

    def callback(self, name, answer):
        return lambda value: self.report(callback=name, value=value) or answer

    def run(self, started=lambda: None):
        with self.reporting_errors():
            started()
            result = self.call(moorage.Client)
            if self.request["gives"] == "items":
                with contextlib.closing(result):
                    for count, item in enumerate(result, 1):
                        self.report(item=item)
                        if count == self.request.get("take"):
                            break
            self.finish(result)


class AsyncJob(Job):
    async def report(self, **message):
        self.send(**message)
        await asyncio.sleep(self.delay)

    def callback(self, name, answer):
        async def function(value):
            await self.report(callback=name, value=value)
            return answer

        return function

    async def run(self):
        with self.reporting_errors():
            result = self.call(moorage.AsyncClient)
            if "on" not in self.request:
                await result.__aenter__()
            elif self.request["gives"] == "items":
                await self.consume(result)
            elif inspect.isawaitable(result):
                result = await result
            self.finish(result)

    async def consume(self, items):
        count = 0
        async with contextlib.aclosing(items):
            async for item in items:
                await self.report(item=item)
                if (count := count + 1) == self.request.get("take"):
                    break


def serve_blocking():
    """A cancellable call runs on the main thread, where Ctrl-C lands."""
    foreground, started = queue.SimpleQueue(), threading.Semaphore(0)
    running = None

    def interrupt(number, frame):
        if running:
            raise KeyboardInterrupt

    def read():
        for request in requests():
            if "cancel" in request:
                os.kill(os.getpid(), signal.SIGINT)
            elif request.get("cancellable"):
                foreground.put(BlockingJob(request))
                started.acquire()
            else:
                threading.Thread(target=BlockingJob(request).run, daemon=True).start()
        foreground.put(None)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, interrupt)
    threading.Thread(target=read, daemon=True).start()
    while running := foreground.get():
        with contextlib.suppress(KeyboardInterrupt):  # one that comes as the call ends
            running.run(started.release)
            running = None
        running = None
    signal.signal(signal.SIGINT, signal.SIG_IGN)


async def serve_async():
    tasks, incoming = {}, requests()
    while request := await asyncio.to_thread(next, incoming, None):
        if "cancel" in request:
            tasks[request["cancel"]].cancel()
        else:
            tasks[request["id"]] = asyncio.create_task(AsyncJob(request).run())


if sys.argv[1] == "python-async":
    asyncio.run(serve_async())
else:
    serve_blocking()
