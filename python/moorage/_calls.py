"""One run of an operation, and the two ways to wait for it."""

from __future__ import annotations

import asyncio
import inspect
import queue
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from typing import Any, NamedTuple

from . import _native
from ._kinds import Kind
from ._plugins import Function, Inputs, Server
from ._pump import Deliver, Message, Pump, end_thread_if_exiting
from ._structs import Failure, Field, encode_fields


class Operation(NamedTuple):
    name: str
    fields: tuple[Field, ...]
    returns: Kind | None = None
    yields: Kind | None = None


def next_message(inbox: queue.SimpleQueue[Message]) -> Message:
    """It wakes now and then, since Python misses a Ctrl-C that comes just as a wait begins."""
    while True:
        try:
            return inbox.get(timeout=0.5)
        except queue.Empty:
            pass


class Call:
    """Checks its arguments when it is made, and starts when it is first waited for."""

    def __init__(self, pump: Pump, op: Operation, values: dict[str, Any], awaits: bool) -> None:
        self.pump, self.op, self.values = pump, op, values
        self.id = next(pump.ids)
        inputs = Inputs(pump.ids, awaits)
        self.body = inputs.seal(encode_fields(op.fields, values, "", inputs))
        self.plugins = inputs.plugins
        self.result: Any = None

    def start(self, deliver: Deliver, loop: asyncio.AbstractEventLoop | None) -> None:
        for id, methods in self.plugins.items():
            self.pump.receivers[id] = Server(methods, loop)
        self.pump.submit(self.id, self.op.name, self.body, deliver)

    @property
    def is_running(self) -> bool:
        """While this is true, its last message has yet to be delivered."""
        return self.id in self.pump.receivers

    def items(self, message: Message) -> Iterator[Any]:
        assert self.op.yields
        return (self.op.yields.decode(item, message.blob) for item in message.parse())

    def callback(self, message: Message) -> tuple[Callable[..., Any], Function, list[Any]]:
        """The user's function, its type, and each argument to call it with."""
        kind = next(field.kind for field in self.op.fields if field.name == message.name)
        assert isinstance(kind, Function) and kind.takes
        items = message.parse() if message.kind == _native.MOOR_MESSAGE_ITEMS else [message.parse()]
        return self.values[message.name], kind, [kind.takes.decode(i, message.blob) for i in items]

    def end(self, message: Message) -> None:
        if message.kind == _native.MOOR_MESSAGE_ERROR:
            end_thread_if_exiting()
            raise Failure._wrap(message.parse())
        if self.op.returns:
            self.result = self.op.returns.decode(message.parse(), message.blob)

    def run(self) -> Generator[Any, None, None]:
        """Yields its items, and runs its callbacks on this thread."""
        inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        try:
            self.start(inbox.put, None)
            try:
                while not (message := next_message(inbox)).is_last:
                    if message.name == "each":
                        yield from self.items(message)
                    else:
                        self.call_back(message)
                    del message  # only now may the core send another
            except GeneratorExit:  # the collector does this on any thread, so it must not wait
                raise
            except BaseException:
                self.pump.abort(self.id)
                while self.is_running:
                    inbox.get()
                raise
        finally:
            self.pump.forget(self.id)
        self.end(message)

    def call_back(self, message: Message) -> None:
        function, kind, items = self.callback(message)
        for item in items:
            answer = function(item)
            if kind.returns:
                kind.reply(message, answer)

    async def run_async(self) -> AsyncGenerator[Any, None]:
        """The same, in this task."""
        inbox: asyncio.Queue[Message] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        try:
            self.start(lambda sent: loop.call_soon_threadsafe(inbox.put_nowait, sent), loop)
            try:
                while not (message := await inbox.get()).is_last:
                    if message.name == "each":
                        for item in self.items(message):
                            yield item
                    else:
                        await self.call_back_async(message)
                    del message
                    await asyncio.sleep(0)  # a fast source must not starve the loop
            except GeneratorExit:
                raise
            except BaseException:
                self.pump.abort(self.id)
                while self.is_running:
                    await inbox.get()
                raise
        finally:
            self.pump.forget(self.id)
        self.end(message)

    async def call_back_async(self, message: Message) -> None:
        function, kind, items = self.callback(message)
        for item in items:
            answer = function(item)
            if inspect.isawaitable(answer):
                answer = await answer
            if kind.returns:
                kind.reply(message, answer)

    def wait(self) -> Any:
        next(self.run(), None)
        return self.result

    async def wait_async(self) -> Any:
        await anext(self.run_async(), None)
        return self.result
