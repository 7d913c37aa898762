"""Runs the methods of providers and stores that are written in Python."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import logging
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

from . import _native
from ._kinds import Kind, Packet, Sink
from ._pump import Message
from ._structs import Failure, Field, failure

IDLE_SECONDS = 5


class Workers:
    """Threads for methods that block.

    A method may call the library, which may call another method, so any bound on them could
    deadlock. One is added only when a method waits and all are busy.
    """

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.lock = threading.Lock()
        self.idle = 0

    def add(self, job: Callable[[], None]) -> None:
        with self.lock:
            self.keep_a_spare()
            self.jobs.put(job)

    def keep_a_spare(self) -> None:
        if not self.idle:
            threading.Thread(target=self.work, name="moorage-plugin", daemon=True).start()
            self.idle += 1

    def work(self) -> None:
        while self.run_one():
            pass

    def run_one(self) -> bool:
        try:
            job = self.jobs.get(timeout=IDLE_SECONDS)
        except queue.Empty:
            with self.lock:
                retiring = self.jobs.empty()
                self.idle -= retiring
            return not retiring
        with self.lock, contextlib.suppress(RuntimeError):  # with no spare, the next job waits
            self.idle -= 1
            if not self.jobs.empty():
                self.keep_a_spare()
        job()
        with self.lock:
            self.idle += 1
        return True


class Function(Kind):
    """A callback, or a method of a plug-in."""

    def __init__(self, takes: Kind | None, returns: Kind | None) -> None:
        self.takes, self.returns = takes, returns

    def encode(self, value: Any, path: str, sink: Sink) -> bool:
        if not callable(value):
            raise TypeError(f"{path}: must be a function")
        if inspect.iscoroutinefunction(value) and not (isinstance(sink, Inputs) and sink.awaits):
            raise TypeError(f"{path}: is async, which needs an AsyncClient")
        return True

    def arguments(self, message: Message) -> list[Any]:
        return [self.takes.decode(message.parse(), message.blob)] if self.takes else []

    def reply(self, message: Message, result: object) -> None:
        packet, encoded = Packet(), None
        if self.returns and result is not None:
            encoded = self.returns.encode(result, f"the result of {message.name}", packet)
        _native.reply(message.capsule, *packet.seal({"result": encoded}))


class Method(NamedTuple):
    kind: Function
    function: Callable[..., Any]

    def run(self, message: Message) -> None:
        with replying_to_errors(message):
            self.kind.reply(message, self.function(*self.kind.arguments(message)))

    async def run_async(self, message: Message) -> None:
        with replying_to_errors(message):
            self.kind.reply(message, await self.function(*self.kind.arguments(message)))


@contextlib.contextmanager
def replying_to_errors(message: Message) -> Iterator[None]:
    try:
        yield
    except BaseException as raised:  # even SystemExit: the core waits for a reply
        error: Any = raised
        if not isinstance(raised, Failure):
            logging.getLogger("moorage").debug("%s failed", message.name, exc_info=True)
            error = failure("plugin", f"the plug-in's {message.name} raised {raised!r}")
        _native.reply(message.capsule, *Packet().seal({"error": error.to_dict()}))


class Server:
    """Serves one plug-in: plain methods on threads, async ones on the loop that supplied it."""

    def __init__(self, methods: dict[str, Method], loop: asyncio.AbstractEventLoop | None) -> None:
        self.methods, self.loop = methods, loop
        self.workers = Workers()
        self.tasks: set[Future[None]] = set()  # a loop holds its tasks only weakly

    def __call__(self, message: Message) -> None:
        if message.is_last:
            for task in self.tasks.copy():
                task.cancel()
            return
        method = self.methods[message.name]
        if not (self.loop and inspect.iscoroutinefunction(method.function)):
            self.workers.add(lambda: method.run(message))
        elif not self.loop.is_closed():
            task = asyncio.run_coroutine_threadsafe(method.run_async(message), self.loop)
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)


class Inputs(Packet):
    """The packet of a call, which may also carry plug-ins."""

    def __init__(self, ids: Iterator[int], awaits: bool) -> None:
        super().__init__()
        self.ids, self.awaits = ids, awaits
        self.plugins: dict[int, dict[str, Method]] = {}


def optional(method: Any) -> Any:
    """Marks a base class's stand-in for a method that a plug-in need not have."""
    method.is_stand_in = True
    return method


class Plugin(Kind):
    def __init__(self, *methods: Field) -> None:
        self.methods = methods

    def encode(self, value: Any, path: str, sink: Sink) -> dict[str, object]:
        assert isinstance(sink, Inputs)
        if isinstance(value, type):
            raise TypeError(f"{path}: must be an instance, not the class {value.__name__}")
        offered = {}
        for method in self.methods:
            assert isinstance(method.kind, Function)
            function: Any = getattr(value, method.attribute, None)
            if method.required or not (function is None or hasattr(function, "is_stand_in")):
                method.kind.encode(function, f"{path}.{method.attribute}", sink)
                offered[method.name] = Method(method.kind, function)
        id = next(sink.ids)
        sink.plugins[id] = offered
        return {"self": id, **dict.fromkeys(offered, True)}
