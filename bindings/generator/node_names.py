"""How the API is spelt in JavaScript."""

from __future__ import annotations

from .model import Api, Field, Operation, pascal

RESERVED = {"arguments", "class", "default", "delete", "function", "in", "new", "options", "this"}

CALL_OPTIONS = [
    Field("deadline", "seconds", "Seconds until the call fails with a `DeadlineError`."),
    Field("signal", "signal", "Fails the call with a `CancelledError` when it is aborted."),
]


def camel(name: str) -> str:
    return name[0] + pascal(name)[1:]


def parameter(field: Field) -> str:
    name = camel(field.name)
    return f"{name}_" if name in RESERVED else name


def error_names(api: Api) -> dict[str, str]:
    return {code.name: f"{pascal(code.name)}Error" for code in api.enums["ErrorCode"].values}


def options(op: Operation) -> list[Field]:
    return [] if op.is_link else op.options + CALL_OPTIONS


def method(api: Api, handle: str, name: str) -> Operation | None:
    return next((op for op in api.methods(handle) if op.name == name), None)


def iterated(api: Api, handle: str) -> str | None:
    """What iterating over the handle gives, if anything."""
    events = method(api, handle, "events")
    return events.yields if events else None
