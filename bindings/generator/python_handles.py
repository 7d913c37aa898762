"""Python's handles: each as a blocking class and as an async one."""

from __future__ import annotations

from . import python_names as py
from .model import Api, Field, Operation, Struct, snake
from .python_types import class_names

DEADLINE = Field("deadline", "seconds", "Seconds until the call fails with DeadlineError.")
CLOSE_DOC = "Closes this handle, and ends no work."


def table_name(op: Operation) -> str:
    return f"_OP_{snake(op.receiver)}_{op.name}".upper()


def inputs(op: Operation) -> list[Field]:
    return op.fields if op.is_link else [*op.fields, DEADLINE]


def result_type(api: Api, op: Operation, awaits: bool) -> str:
    if api.truth_field(op):
        return "bool"
    if not op.yields:
        return py.class_name(api, op.returns, awaits)
    item = py.class_name(api, op.yields, awaits)
    return f"t.AsyncGenerator[{item}, None]" if awaits else f"t.Generator[{item}, None, None]"


def method_body(api: Api, op: Operation, awaits: bool) -> list[str]:
    wait, values = "await " * awaits, py.values(inputs(op))
    result = result_type(api, op, awaits)
    if op.is_link:
        ids = [f"self.{py.name(f.name)}" for f in api.structs[op.receiver].fields]
        return [
            f"return self._link({', '.join([result, *ids, *(py.name(f.name) for f in op.fields)])})"
        ]
    if is_constructor(op):
        return [f"self._open({table_name(op)}, {values})"]
    if op.name == "close":
        return [f"{wait}self._close({values})"]
    if op.yields:
        return [f"return self._iterate({table_name(op)}, {values})"]
    call = f"{wait}self._call({table_name(op)}, {values})"
    if truth := api.truth_field(op):
        return [f'return t.cast("{py.class_name(api, op.returns)}", {call}).{py.name(truth.name)}']
    return [f'return t.cast("{result}", {call})' if op.returns else call]


def is_constructor(op: Operation) -> bool:
    return op.wire_name == "client.open"


def method(api: Api, op: Operation, awaits: bool) -> list[str]:
    is_async = awaits and not (op.is_link or op.yields or is_constructor(op))
    head = f"{'async ' * is_async}def {'__init__' if is_constructor(op) else py.name(op.name)}"
    body = py.docstring(op.doc, inputs(op)) + method_body(api, op, awaits)
    given = py.parameters(api, inputs(op), awaits)
    return py.function(head, given, result_type(api, op, awaits), body)


def handle(api: Api, declared: Struct, awaits: bool) -> list[str]:
    operations = {op.name: op for op in api.methods(declared.name)}
    operations.setdefault("close", Operation(declared.name, "close", "", CLOSE_DOC, ""))
    body = [f'_noun = "{snake(declared.name)}"', *py.attributes(api, declared.fields)]
    body += [line for op in operations.values() for line in method(api, op, awaits)]
    if (events := operations.get("events")) and events.yields and not events.arguments:
        head = "def __aiter__" if awaits else "def __iter__"
        body += py.function(head, [], result_type(api, events, awaits), ["return self.events()"])
    base = "b.AwaitingHandle" if awaits else "b.BlockingHandle"
    return py.python_class(
        f"{py.class_name(api, declared.name, awaits)}({base})", declared.doc, body
    )


def handle_table(declared: Struct) -> list[str]:
    name, rows = declared.name, py.indent([py.field_row(f) for f in declared.fields])
    lines = [f"{py.kind_name(name)} = b.HandleKind({name}, Async{name})"]
    if rows:
        lines += [f"{name}._describe(", *rows, ")", f"Async{name}._describe(*{name}._fields)"]
    return lines


def operation_table(op: Operation) -> list[str]:
    fields = [Field("self", op.receiver)] * (op.receiver != "Client") + inputs(op)
    lines = [f'{table_name(op)} = c.Operation("{op.wire_name}", (']
    lines += py.indent([py.field_row(f) for f in fields])
    lines.append(f"), {py.kind_name(op.returns)}, {py.kind_name(op.yields)})")
    if op.name == "close":
        owners = f"{op.receiver}._close_operation = Async{op.receiver}._close_operation"
        lines.append(f"{owners} = {table_name(op)}")
    return lines


def generate(api: Api) -> dict[str, str]:
    handles = api.of_kind("handle")
    body = [line for awaits in (False, True) for h in handles for line in handle(api, h, awaits)]
    body += ["", "", *(line for declared in handles for line in handle_table(declared))]
    body += [line for op in api.operations if not op.is_link for line in operation_table(op)]

    types = [*api.enums, *(s.name for s in api.structs.values() if s.kind != "handle")]
    imported = class_names(api) + [py.kind_name(name) for name in types]
    imports = ["from . import _base as b, _calls as c", "from ._types import ("]
    imports += [*(f"    {name}," for name in imported), ")"]
    exported = sorted(prefix + h.name for h in handles for prefix in ("", "Async"))
    doc = "The client and its handles, blocking and async."
    return {"python/moorage/_handles.py": py.module(doc, imports, exported, body)}
