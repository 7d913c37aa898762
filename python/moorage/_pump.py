"""A native client, and the one thread that takes its messages to whoever waits for them.

That thread runs none of the user's code and gets no KeyboardInterrupt, so nothing stalls it and no
message is lost on the way.
"""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import select
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _native
from ._kinds import dump, parse
from ._structs import Failure, failure

CLOSE = "client.close"
CLOSED = "the client is closed"
FORKED = "the client was inherited across fork(); open a new one"
EXIT_SECONDS = 2


class Message(NamedTuple):
    kind: int
    id: int
    name: str
    json: bytes
    blob: bytes
    capsule: object  # the core counts the message as held until this is dropped or replied to

    def parse(self) -> Any:
        return parse(self.json.decode())

    @property
    def is_last(self) -> bool:
        return self.kind in (_native.MOOR_MESSAGE_RESULT, _native.MOOR_MESSAGE_ERROR)


Deliver = Callable[[Message], object]


def checked(function: Callable[..., object], *arguments: object) -> object:
    try:
        return function(*arguments)
    except _native.Refusal as refusal:
        raise Failure._wrap(parse(str(refusal))) from None


exiting = threading.Event()


def end_thread_if_exiting() -> None:
    """Only daemon threads are left by then, and they would otherwise each print a traceback."""
    if exiting.is_set() and threading.current_thread().daemon:
        raise SystemExit


class Pump:
    def __init__(self) -> None:
        self.ids = itertools.count(1)
        self.receivers: dict[int, Deliver] = {}  # running calls and plug-ins, by id
        self.client = checked(_native.client_new)
        self.refusal: str | None = None  # why no call may start
        self.close_id = 0
        self.thread = threading.Thread(target=self.run, name="moorage", daemon=True)
        self.thread.start()
        pumps.add(self)

    def check(self) -> None:
        if self.refusal:
            end_thread_if_exiting()
            raise failure("closed", self.refusal)

    def submit(self, id: int, operation: str, body: tuple[bytes, bytes], deliver: Deliver) -> None:
        # In this order, a racing `finish` either is noticed here or finds the call.
        self.receivers[id] = deliver
        client = self.client
        self.check()
        if operation == CLOSE:
            self.refusal, self.close_id = CLOSED, id
        checked(_native.submit, client, id, operation, *body)

    def abort(self, id: int) -> None:
        client = self.client
        if client and id in self.receivers and id != self.close_id:
            _native.abort(client, id)

    def forget(self, id: int) -> None:
        self.abort(id)
        self.receivers.pop(id, None)

    def close_soon(self) -> None:
        with contextlib.suppress(Failure):
            self.submit(next(self.ids), CLOSE, (b"{}", b""), lambda message: None)

    def run(self) -> None:
        ready = select.poll()
        ready.register(_native.client_fd(self.client), select.POLLIN)
        try:
            while self.route(ready):
                pass
        finally:
            self.finish(CLOSED)

    def route(self, ready: select.poll) -> bool:
        """Delivers one message. False once the client has closed."""
        while not (received := _native.receive(self.client)):
            ready.poll()
        message = Message(*received)
        find = self.receivers.pop if message.is_last else self.receivers.get
        if deliver := find(message.id, None):
            self.deliver(deliver, message)
        return message.id != self.close_id

    def deliver(self, deliver: Deliver, message: Message) -> None:
        try:
            deliver(message)
        except RuntimeError:  # its event loop has closed, or no thread can start
            self.abort(message.id)

    def finish(self, reason: str) -> None:
        self.refusal, self.client = reason, None
        error = dump({"code": "closed", "message": reason}).encode()
        for id in list(self.receivers):
            if deliver := self.receivers.pop(id, None):
                self.deliver(deliver, Message(_native.MOOR_MESSAGE_ERROR, id, "", error, b"", None))


pumps: weakref.WeakSet[Pump] = weakref.WeakSet()


@atexit.register
def close_all() -> None:
    """The core's threads must be gone before the C library tears down what they use."""
    exiting.set()
    running = list(pumps)
    for pump in running:
        pump.close_soon()
    for pump in running:
        pump.thread.join(EXIT_SECONDS)


def disown_all() -> None:
    for pump in list(pumps):
        pump.finish(FORKED)


os.register_at_fork(after_in_child=disown_all)
