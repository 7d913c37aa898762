"""docs/reference.md: every operation and type, on one page for all languages."""

from __future__ import annotations

from . import c_names as c
from .model import NOTICE, Api, Enum, Field, Operation, Struct

INTRODUCTION = """\
# Reference

Every operation and type, under the names that Python uses. Other languages spell them as follows.

| | C | Python | Node | Go |
|---|---|---|---|---|
| Opening | `moor_client_open` | `Client()`, `AsyncClient()` | `Client.open()` | `moorage.Open` |
| A method | `moor_client_create_sandbox` | `create_sandbox` | `createSandbox` | `CreateSandbox` |
| Options | a struct, or `NULL` | keywords | an object | a struct, or `nil` |
| A field | `turn_id` | `turn_id` | `turnId` | `TurnID` |
| A deadline | `.deadline` | `deadline=` | `deadline` | the context's |
| Cancelling | `.cancel` | Ctrl-C, `Task.cancel` | `signal` | the context |
| What it yields | a callback | an iterator | an async iterator | `iter.Seq2` |
| An error | `moor_error *` | an exception | a rejection | `error` |
| `bytes` | pointer and `_size` | `bytes` | `Uint8Array` | `[]byte` |
| `map` | `NAME=value` strings | `dict` | an object | `map[string]string` |

Arguments in a signature are positional, and the rest are options, for which zero means the default.
Every call can be cancelled and given a deadline. `text` may hold NUL, and `string` may not. In C,
lists end with `NULL`, and the fields `stdout`, `stderr` and `errno` are `out`, `err` and
`errno_name`.
"""


def link(api: Api, name: str) -> str:
    return name if api.kind(name) == name else f"[{name}](#{name.lower()})"


def type_of(api: Api, field: Field) -> str:
    if field.type in ("callback", "method"):
        result = f" → {link(api, field.returns)}" if field.returns else ""
        return f"function({link(api, field.takes) if field.takes else ''}){result}"
    return ("list of " if field.is_list else "") + link(api, field.type)


def table(header: list[str], rows: list[list[str]]) -> list[str]:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in [header, *rows]]
    lines.insert(1, " | ".join("---" for _ in header))
    return [*(f"| {line} |" for line in lines), ""] if rows else []


def field_table(api: Api, heading: str, fields: list[Field]) -> list[str]:
    def note(field: Field) -> str:
        return ", required" if field.required else ", if any" if field.optional else ""

    rows = [[f"`{f.name}`", type_of(api, f) + note(f), f.doc] for f in fields]
    return table([heading, "Type", "Meaning"], rows)


def operation(api: Api, op: Operation) -> list[str]:
    names = [f.name for f in op.arguments] + (["..."] if op.options else [])
    signature = f"`{op.name}({', '.join(names)})`"
    if op.returns:
        signature += f" returns {link(api, op.returns)}"
    if api.truth_field(op):
        signature += " in C, and elsewhere a bool"
    if op.yields:
        signature += f" yields each {link(api, op.yields)}"
    takes_options = op.options and f", with `{c.type_name(op.options_name)}`"
    signature += f". In C: `{c.function_name(op)}`{takes_options or ''}."
    lines = [f"### {op.receiver}.{op.name}", "", signature, "", op.doc, ""]
    return lines + field_table(api, "Argument", op.fields)


def struct(api: Api, declared: Struct, level: str = "###") -> list[str]:
    lines = [f"{level} {declared.name}", "", *([declared.doc, ""] if declared.doc else [])]
    heading = "Method" if declared.kind == "plugin" else "Field"
    return lines + field_table(api, heading, declared.fields)


def enum(declared: Enum) -> list[str]:
    rows = [
        [f"`{v.name}`", f"`{declared.prefix}_{v.name.upper()}`", v.doc] for v in declared.values
    ]
    lines = [f"### {declared.name}", "", *([declared.doc, ""] if declared.doc else [])]
    return lines + table(["Value", "In C", "Meaning"], rows)


def contents(api: Api) -> list[str]:
    rows = []
    for handle in api.of_kind("handle"):
        anchor = handle.name.lower()
        methods = [f"[{op.name}](#{anchor}{op.name})" for op in api.methods(handle.name)]
        rows.append([link(api, handle.name), ", ".join(methods)])
    return table(["Handle", "Operations"], rows)


def generate(api: Api) -> dict[str, str]:
    lines = [f"<!-- {NOTICE} -->", "", INTRODUCTION, *contents(api)]
    for handle in api.of_kind("handle"):
        lines += struct(api, handle, "##")
        lines += [line for op in api.methods(handle.name) for line in operation(api, op)]
    for title, kind in (("Plug-ins", "plugin"), ("Structs", "struct")):
        lines += [f"## {title}", ""]
        for declared in sorted(api.of_kind(kind), key=lambda s: s.name):
            lines += struct(api, declared)
    lines += ["## Enums", "", *(line for n in sorted(api.enums) for line in enum(api.enums[n]))]
    return {"docs/reference.md": "\n".join(lines)}
