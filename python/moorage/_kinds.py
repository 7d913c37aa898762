"""How each type of the API description goes to JSON and back. bindings/README.md has the forms."""

from __future__ import annotations

import base64
import enum
import errno
import json
import math
import os
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any


def _integer(digits: str) -> float:
    # int() refuses thousands of digits, and one such number must not make a log unreadable.
    return int(digits) if len(digits) < 300 else float(digits)


parse = json.JSONDecoder(parse_int=_integer).decode
dump = json.JSONEncoder(separators=(",", ":")).encode


class Sink:
    """Takes what does not fit in JSON. This one keeps bytes inline, for `to_dict`."""

    def add_bytes(self, data: bytes) -> object:
        return base64.b64encode(data).decode()


class Packet(Sink):
    """What goes to the core beside some JSON."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self.size = 0

    def add_bytes(self, data: bytes) -> object:
        self.chunks.append(data)
        self.size += len(data)
        return [self.size - len(data), len(data)]

    def seal(self, value: object) -> tuple[bytes, bytes]:
        return dump(value).encode(), b"".join(self.chunks)


def wrong_type(path: str, wanted: str, value: object) -> TypeError:
    # The value may be a secret, so only its type is shown.
    return TypeError(f"{path}: must be {wanted}, not {type(value).__name__}")


class Kind:
    """A type. `path` names the field in errors, and `blob` is the bytes beside the JSON."""

    def absent(self) -> Any:
        return None

    def encode(self, value: Any, path: str, sink: Sink) -> Any:
        raise NotImplementedError

    def decode(self, value: Any, blob: bytes) -> Any:
        """Leaves a value that is already decoded as it is."""
        return value


class Exact(Kind):
    def __init__(self, cls: type, wanted: str) -> None:
        self.cls, self.wanted = cls, wanted

    def absent(self) -> Any:
        return self.cls()

    def encode(self, value: Any, path: str, sink: Sink) -> Any:
        if not isinstance(value, self.cls) or isinstance(value, bool) != (self.cls is bool):
            raise wrong_type(path, self.wanted, value)
        return value


class Number(Kind):
    def absent(self) -> float:
        return 0.0

    def encode(self, value: Any, path: str, sink: Sink) -> float:
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise wrong_type(path, "a number", value)
        if not -math.inf < value < math.inf:
            raise ValueError(f"{path}: must be finite")
        return value

    def decode(self, value: Any, blob: bytes) -> Any:
        return float(value) if isinstance(value, int) else value


class Seconds(Number):
    def encode(self, value: Any, path: str, sink: Sink) -> float:
        seconds = value.total_seconds() if isinstance(value, timedelta) else value
        if super().encode(seconds, path, sink) < 0 and isinstance(sink, Packet):
            raise ValueError(f"{path}: must not be negative")
        return seconds


class Time(Kind):
    def encode(self, value: Any, path: str, sink: Sink) -> str:
        if not isinstance(value, datetime):
            raise wrong_type(path, "a datetime", value)
        text = value.astimezone(timezone.utc).isoformat(timespec="milliseconds")
        return text.replace("+00:00", "Z")

    def decode(self, value: Any, blob: bytes) -> Any:
        if isinstance(value, str):
            return datetime.fromisoformat(value.replace("Z", "+00:00"))
        return value


class String(Kind):
    def absent(self) -> str:
        return ""

    def encode(self, value: Any, path: str, sink: Sink) -> str:
        if not isinstance(value, (str, os.PathLike)):
            raise wrong_type(path, "a string", value)
        text = value if isinstance(value, str) else os.fsdecode(value)
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ValueError(f"{path}: has a lone surrogate, so it is not valid UTF-8") from None
        return text


class Bytes(Kind):
    def absent(self) -> bytes:
        return b""

    def encode(self, value: Any, path: str, sink: Sink) -> object:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise wrong_type(path, "bytes", value)
        return sink.add_bytes(bytes(value))

    def decode(self, value: Any, blob: bytes) -> Any:
        return blob[value[0] : value[0] + value[1]] if isinstance(value, list) else value


class Json(Kind):
    def encode(self, value: Any, path: str, sink: Sink) -> Any:
        try:
            if isinstance(sink, Packet):
                json.dumps(value, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{path}: {error}") from None
        return value


class Map(Kind):
    def absent(self) -> dict[str, str]:
        return {}

    def encode(self, value: Any, path: str, sink: Sink) -> dict[str, str]:
        if not isinstance(value, Mapping):
            raise wrong_type(path, "a mapping of names to strings", value)
        return {
            STRING.encode(name, f"{path}: a name", sink): STRING.encode(v, f"{path}.{name}", sink)
            for name, v in value.items()
        }


class List(Kind):
    def __init__(self, item: Kind) -> None:
        self.item = item

    def absent(self) -> list[Any]:
        return []

    def encode(self, value: Any, path: str, sink: Sink) -> list[Any]:
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            raise wrong_type(path, "a list", value)
        return [self.item.encode(item, f"{path}[{i}]", sink) for i, item in enumerate(value)]

    def decode(self, value: Any, blob: bytes) -> Any:
        return [self.item.decode(v, blob) for v in value] if isinstance(value, list) else value


class StringEnum(str, enum.Enum):
    """Its members are their names as strings, wherever a string will do."""

    __str__ = str.__str__


class Enum(Kind):
    def __init__(self, cls: type[StringEnum]) -> None:
        self.members = {member.value: member for member in cls}

    def encode(self, value: Any, path: str, sink: Sink) -> str:
        if isinstance(value, str) and value in self.members:
            return str(value)
        wanted = f"one of {', '.join(self.members)}"
        if isinstance(value, str):
            raise ValueError(f"{path}: must be {wanted}")
        raise wrong_type(path, wanted, value)

    def decode(self, value: Any, blob: bytes) -> Any:
        return self.members.get(value, value)


class Errno(str):
    """A name such as "ENOENT", which also equals its number, `errno.ENOENT`."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __index__(self) -> int:
        return int(getattr(errno, self, 0))

    def __eq__(self, other: object) -> bool:
        return self.__index__() == other if isinstance(other, int) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class ErrnoName(String):
    def encode(self, value: Any, path: str, sink: Sink) -> str:
        name = errno.errorcode.get(value, value) if isinstance(value, int) else value
        return str(super().encode(name, path, sink))

    def decode(self, value: Any, blob: bytes) -> Any:
        return Errno(errno.errorcode.get(value, value))


BOOL, INT = Exact(bool, "a boolean"), Exact(int, "an integer")
FLOAT, SECONDS, TIME = Number(), Seconds(), Time()
STRING = TEXT = String()
ERRNO = ErrnoName()
BYTES, JSON, MAP = Bytes(), Json(), Map()
