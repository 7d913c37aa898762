"""The Node package's classes, and the tables by which it converts values."""

from __future__ import annotations

import json

from .model import NOTICE, Api, Field, Operation, Struct
from .node_names import camel, error_names, iterated, method, options, parameter


def literal(**members: object) -> str:
    """An object without its empty members. Each is JavaScript already, or else a boolean."""
    pairs = [f"{name}: {'true' if v is True else v}" for name, v in members.items() if v]
    return "{ " + ", ".join(pairs) + " }"


def type_members(api: Api, name: str) -> dict[str, str]:
    kind = api.kind(name)
    return {"kind": f'"{kind}"', "type": "" if kind == name else f'"{name}"'}


def type_entry(api: Api, name: str | None) -> str | None:
    return literal(**type_members(api, name)) if name else None


def field_entry(api: Api, field: Field) -> str:
    return literal(
        name=f'"{camel(field.name)}"',
        wire=f'"{field.name}"',
        **type_members(api, field.type),
        list=field.is_list,
        required=field.required,
        takes=type_entry(api, field.takes),
        returns=type_entry(api, field.returns),
    )


def field_list(api: Api, fields: list[Field]) -> str:
    lines = "".join(f"    {field_entry(api, field)},\n" for field in fields)
    return f"[\n{lines}  ]" if fields else "[]"


def operation_entry(api: Api, op: Operation) -> str:
    truth = api.truth_field(op)
    return literal(
        name=f'"{op.receiver}.{camel(op.name)}"',
        truth=f'"{camel(truth.name)}"' if truth else None,
        returns=type_entry(api, op.returns),
        yields=type_entry(api, op.yields),
        arguments=field_list(api, op.arguments),
        options=field_list(api, options(op)),
    )


# What stands for an absent value, for each kind that JSON holds as users see it.
PLAIN_KINDS = dict.fromkeys(["bool", "int", "float", "seconds", "string", "json", "enum"], "null")
PLAIN_KINDS |= {"text": '""', "map": "{}"}


def reader(api: Api, struct: Struct) -> str:
    """An object literal, which V8 makes several times faster than a loop over the fields can."""
    lines = ""
    for index, field in enumerate(struct.fields):
        absent = None if field.is_list else PLAIN_KINDS.get(api.kind(field.type))
        member = f"json.{field.name}"
        value = f"{member} ?? {absent}" if absent else f"decoder.value(fields[{index}], {member})"
        lines += f"    {camel(field.name)}: {value},\n"
    return f"(json, fields, decoder) => ({{\n{lines}  }})"


def table(name: str, value_type: str, entries: dict[str, str]) -> str:
    lines = "".join(f'  "{key}": {value},\n' for key, value in entries.items())
    return f"\n/** @type {{Record<string, {value_type}>}} */\nexports.{name} = {{\n{lines}}};\n"


def schema(api: Api) -> str:
    errors = {code: f'"{name}"' for code, name in error_names(api).items()}
    enums = {e.name: json.dumps([v.name for v in e.values]) for e in api.enums.values()}
    structs = {s.name: field_list(api, s.fields) for s in api.structs.values()}
    readers = {s.name: reader(api, s) for s in api.structs.values() if s.kind != "plugin"}
    operations = {op.wire_name: operation_entry(api, op) for op in api.operations}
    return (
        f'// {NOTICE}\n"use strict";\n\n'
        + '/** @import { Field, Operation, Reader } from "./types.js" */\n'
        + table("errorNames", "string", errors)
        + table("enums", "unknown[]", enums)
        + table("structs", "Field[]", structs)
        + table("readers", "Reader", readers)
        + table("operations", "Operation", operations)
    )


def function(head: str, result: str) -> str:
    return f"\n  {head} {{\n    return {result};\n  }}\n"


def operation_method(op: Operation) -> str:
    names = [parameter(field) for field in op.arguments]
    given = f'"{op.wire_name}", [{", ".join(names)}]'
    if op.wire_name == "client.open":
        return function("static open(options)", "openClient(options)")
    if op.name == "close":
        return function("close(options)", f'this.#receiver.close("{op.wire_name}", options)')
    if op.is_link:
        return function(f"{camel(op.name)}({', '.join(names)})", f"this.#receiver.link({given})")
    head = f"{camel(op.name)}({', '.join([*names, 'options'])})"
    return function(head, f"this.#receiver.{'iterate' if op.yields else 'call'}({given}, options)")


def handle_class(api: Api, handle: Struct) -> str:
    methods = [operation_method(op) for op in api.methods(handle.name)]
    if not method(api, handle.name, "close"):
        methods.append(function("close()", "this.#receiver.close()"))
    if iterated(api, handle.name):
        methods.append(function("[Symbol.asyncIterator]()", "this.events()"))
    return f"""
class {handle.name} extends Handle {{
  #receiver;

  constructor(receiver) {{
    super(receiver);
    this.#receiver = receiver;
  }}
{"".join(methods)}}}
exports.{handle.name} = handleClasses.{handle.name} = {handle.name};
"""


def index(api: Api) -> str:
    """Each export is assigned by name, which is how `import` finds them in CommonJS."""
    errors = "".join(f"exports.{n} = errorClasses.{c};\n" for c, n in error_names(api).items())
    classes = "".join(handle_class(api, handle) for handle in api.of_kind("handle"))
    return f"""// {NOTICE}
"use strict";

const {{ MoorageError, errorClasses }} = require("./lib/errors.js");
const {{ Handle, handleClasses, openClient }} = require("./lib/handle.js");
const {{ native }} = require("./lib/native.js");

exports.version = native.version;
exports.MoorageError = MoorageError;
{errors}{classes}"""


def generate(api: Api) -> dict[str, str]:
    return {"node/index.js": index(api), "node/lib/schema.js": schema(api)}
