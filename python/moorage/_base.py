"""The bases of the generated handles. A handle is a connection and some ids."""

from __future__ import annotations

import asyncio
import contextlib
import weakref
from collections.abc import AsyncGenerator, Generator
from typing import Any, ClassVar, TypeVar

from ._calls import Call, Operation
from ._kinds import Kind, Sink, wrong_type
from ._pump import Pump
from ._structs import Described, Failure, encode_fields, failure

H = TypeVar("H", bound="Handle")


class Connection:
    """What a client's handles share. The client closes once none of them is left."""

    def __init__(self) -> None:
        self.pump = Pump()
        self.open_call: Call | None = None
        self.opening: asyncio.Task[None] | None = None
        weakref.finalize(self, self.pump.close_soon)

    async def opened(self) -> None:
        """An AsyncClient opens at its first use, which many tasks may make at once."""
        if self.open_call:
            self.opening = asyncio.create_task(self.open_call.wait_async())
            self.open_call = None
        if self.opening:
            await asyncio.shield(self.opening)
            self.opening = None


class Handle(Described):
    _noun: ClassVar[str]
    _close_operation: ClassVar[Operation | None] = None
    _awaits: ClassVar[bool]
    _blob = b""

    def __init__(self, connection: Connection, values: dict[str, Any]) -> None:
        self._connection, self._values = connection, values
        self._closed = False

    def _check(self) -> None:
        self._connection.pump.check()
        if self._closed:
            raise failure("closed", f"the {self._noun} handle is closed")

    def _prepare(self, op: Operation, values: dict[str, Any]) -> Call:
        self._check()
        return Call(self._connection.pump, op, {"self": self, **values}, self._awaits)

    def _adopt(self, kind: Kind | None, value: Any) -> Any:
        if isinstance(kind, HandleKind):
            return (kind.awaiting if self._awaits else kind.blocking)(self._connection, value)
        return value

    def _link(self, cls: type[H], *ids: object) -> H:
        self._check()
        values = dict(zip((field.name for field in cls._fields), ids, strict=True))
        return cls(self._connection, encode_fields(cls._fields, values, "", Sink()))

    def _begin_close(self, values: dict[str, Any]) -> Call | None:
        if self._closed or self._connection.pump.refusal:
            return None
        call = self._prepare(self._close_operation, values) if self._close_operation else None
        self._closed = True
        return call


@contextlib.contextmanager
def unless_closed() -> Generator[None, None, None]:
    """A close that loses a race with the client's has nothing left to do."""
    with contextlib.suppress(Failure._classes["closed"]):
        yield


class BlockingHandle(Handle):
    _awaits = False

    def _open(self, op: Operation, values: dict[str, Any]) -> None:
        Handle.__init__(self, Connection(), {})
        try:
            self._call(op, values)
        except BaseException:
            self._connection.pump.close_soon()
            raise

    def _call(self, op: Operation, values: dict[str, Any]) -> Any:
        return self._adopt(op.returns, self._prepare(op, values).wait())

    def _iterate(self, op: Operation, values: dict[str, Any]) -> Generator[Any, None, None]:
        return self._items(self._prepare(op, values))

    def _items(self, call: Call) -> Generator[Any, None, None]:
        with contextlib.closing(call.run()) as items:
            for item in items:
                yield self._adopt(call.op.yields, item)

    def _close(self, values: dict[str, Any]) -> None:
        if call := self._begin_close(values):
            with unless_closed():
                call.wait()

    def __enter__(self: H) -> H:
        self._check()
        return self

    def __exit__(self, *exception: object) -> None:
        self._close({})


class AwaitingHandle(Handle):
    _awaits = True

    def _open(self, op: Operation, values: dict[str, Any]) -> None:
        Handle.__init__(self, Connection(), {})
        self._connection.open_call = self._prepare(op, values)

    async def _call(self, op: Operation, values: dict[str, Any]) -> Any:
        call = self._prepare(op, values)
        await self._connection.opened()
        return self._adopt(op.returns, await call.wait_async())

    def _iterate(self, op: Operation, values: dict[str, Any]) -> AsyncGenerator[Any, None]:
        return self._items(self._prepare(op, values))

    async def _items(self, call: Call) -> AsyncGenerator[Any, None]:
        await self._connection.opened()
        async with contextlib.aclosing(call.run_async()) as items:
            async for item in items:
                yield self._adopt(call.op.yields, item)

    async def _close(self, values: dict[str, Any]) -> None:
        if call := self._begin_close(values):
            with unless_closed():
                await call.wait_async()

    async def __aenter__(self: H) -> H:
        self._check()
        try:
            await self._connection.opened()
        except BaseException:
            self._connection.pump.close_soon()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._close({})


class HandleKind(Kind):
    def __init__(self, blocking: type[BlockingHandle], awaiting: type[AwaitingHandle]) -> None:
        self.blocking, self.awaiting = blocking, awaiting

    def encode(self, value: Any, path: str, sink: Sink) -> dict[str, Any]:
        if not isinstance(value, self.blocking | self.awaiting):
            raise wrong_type(path, f"a {self.blocking.__name__}", value)
        return dict(value._values)
