"""The bases of structs and errors: parsed JSON, whose fields are converted as they are read."""

from __future__ import annotations

import keyword
from collections.abc import Mapping
from typing import Any, ClassVar

from ._kinds import Kind, Sink, dump, wrong_type


class Field:
    def __init__(
        self, name: str, kind: Kind, *, required: bool = False, nullable: bool = False
    ) -> None:
        self.name, self.kind, self.required, self.nullable = name, kind, required, nullable
        self.attribute = name + "_" if keyword.iskeyword(name) else name
        self.converts = type(kind).decode is not Kind.decode

    def __get__(self, instance: Described | None, owner: type | None = None) -> Any:
        if instance is None:
            return self
        value = instance._values.get(self.name)
        if value is None:
            return None if self.nullable else self.kind.absent()
        if self.converts:
            value = instance._values[self.name] = self.kind.decode(value, instance._blob)
        return value


def encode_fields(
    fields: tuple[Field, ...], values: Mapping[str, Any], prefix: str, sink: Sink
) -> dict[str, Any]:
    encoded: dict[str, Any] = {}
    for field in fields:
        value = values.get(field.name)
        if value is not None:
            encoded[field.name] = field.kind.encode(value, prefix + field.attribute, sink)
        elif field.required:
            raise TypeError(f"{prefix}{field.attribute}: is required")
        elif field.name in values:
            encoded[field.name] = None
    return encoded


class Described:
    """Anything with fields in the API description."""

    __slots__ = ()
    _fields: ClassVar[tuple[Field, ...]] = ()
    _values: dict[str, Any]
    _blob: bytes

    @classmethod
    def _describe(cls, *fields: Field) -> None:
        cls._fields = fields
        for field in fields:
            setattr(cls, field.attribute, field)

    @classmethod
    def _wrap(cls, values: dict[str, Any], blob: bytes) -> Any:
        raise NotImplementedError

    def _decoded(self) -> dict[str, Any]:
        given = self._values
        return {
            f.name: None if given[f.name] is None else getattr(self, f.attribute)
            for f in self._fields
            if f.name in given
        }

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values, as the command's `--json` has them. Bytes become base64."""
        return encode_fields(self._fields, self._decoded(), "", Sink())

    def to_json(self) -> str:
        """`to_dict()` as one line of JSON."""
        return dump(self.to_dict())

    def __repr__(self) -> str:
        shown = [f for f in self._fields if self._values.get(f.name) is not None]
        fields = ", ".join(f"{f.attribute}={getattr(self, f.attribute)!r}" for f in shown)
        return f"{type(self).__name__}({fields})"


class Struct(Described):
    __slots__ = ("_blob", "_values")

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = {name: value for name, value in values.items() if value is not None}
        self._blob = b""

    @classmethod
    def _wrap(cls, values: dict[str, Any], blob: bytes) -> Any:
        made = cls.__new__(cls)
        made._values, made._blob = values, blob
        return made

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(getattr(self, f.attribute) == getattr(other, f.attribute) for f in self._fields)


class Failure(Described, Exception):
    """The base of `Error`, which has a subclass for each code."""

    _code: ClassVar[str] = "plugin"
    _classes: ClassVar[dict[str, type[Failure]]] = {}
    _blob = b""

    def __init_subclass__(cls, code: str | None = None) -> None:
        if code:
            cls._code, cls._classes[code], cls.__module__ = code, cls, "moorage"

    def __init__(self, values: dict[str, Any]) -> None:
        self.args = (values["message"],)
        self._values = {"code": self._code, **values}

    @classmethod
    def _wrap(cls, values: dict[str, Any], blob: bytes = b"") -> Any:
        made = cls._classes[values["code"]](values["message"])
        made._values = values
        return made


def failure(code: str, message: str) -> Any:
    return Failure._wrap({"code": code, "message": message})


class Object(Kind):
    """A struct or an error. A mapping of its fields will do as an input."""

    def __init__(self, cls: type[Described]) -> None:
        self.cls = cls

    def encode(self, value: Any, path: str, sink: Sink) -> dict[str, Any]:
        if isinstance(value, self.cls):
            value = value._decoded()
        elif not isinstance(value, Mapping):
            raise wrong_type(path, f"a {self.cls.__name__} or a dict", value)
        elif unknown := value.keys() - {field.name for field in self.cls._fields}:
            raise TypeError(f"{path}: unknown field {unknown.pop()!r}")
        return encode_fields(self.cls._fields, value, f"{path}.", sink)

    def decode(self, value: Any, blob: bytes) -> Any:
        return self.cls._wrap(value, blob) if type(value) is dict else value
