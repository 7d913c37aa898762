"""The tables with which the core copies structs and turns them into JSON and back."""

from __future__ import annotations

from . import c_names as c
from .model import NOTICE, Api, Field, Struct, snake

KINDS = {"handle": "struct", "plugin": "struct", "method": "callback"}


def table_name(name: str) -> str:
    return f"mr_{snake(name)}_type"


def table_pointer(name: str | None) -> str:
    return f"&{table_name(name)}" if name else "NULL"


def field_row(api: Api, field: Field, owner: str, path: str = "") -> str:
    kind = api.kind(field.type)
    marks = {"LIST": field.is_list, "REQUIRED": field.required, "OPTIONAL": field.optional}
    flags = " | ".join(f"MR_{mark}" for mark, on in marks.items() if on) or "0"
    target = table_pointer(field.type if kind != field.type else None)
    offset = f"offsetof({owner}, {path}{c.member_name(field)})"
    return (
        f'    {{"{field.name}", MR_{KINDS.get(kind, kind).upper()}, {flags}, {offset}, {target}}},'
    )


def struct_table(api: Api, declared: Struct) -> list[str]:
    owner, fields = c.type_name(declared.name), f"{snake(declared.name)}_fields"
    rows = [field_row(api, f, owner) for f in declared.fields]
    if declared.kind == "plugin":
        rows.append(f'    {{"self", MR_POINTER, 0, offsetof({owner}, self), NULL}},')
    sized = "false" if declared.kind == "handle" else "true"
    return [
        f"static const mr_field {fields}[] = {{",
        *rows,
        "    {0},",
        "};",
        f'const mr_type {table_name(declared.name)} = {{"{owner}", sizeof({owner}), {sized}, '
        f"{fields}, NULL}};",
        "",
    ]


def described(api: Api) -> list[Struct]:
    return [s for s in api.structs.values() if s.name != "Client"]


def source(api: Api) -> str:
    lines = [*c.comment(NOTICE), '#include "base/types_gen.h"', ""]
    for enum in api.enums.values():
        owner, names = c.type_name(enum.name), f"{snake(enum.name)}_names"
        quoted = ", ".join(f'"{value.name}"' for value in enum.values)
        lines += [
            c.wrap(f"static const char *const {names}[] = {{{quoted}, NULL}};"),
            f'const mr_type {table_name(enum.name)} = {{"{owner}", sizeof({owner}), false, NULL, '
            f"{names}}};",
            "",
        ]
    return "\n".join(lines + [line for s in described(api) for line in struct_table(api, s)])


def header(api: Api) -> str:
    lines = [*c.comment(NOTICE), "#ifndef MR_BASE_TYPES_GEN_H", "#define MR_BASE_TYPES_GEN_H", ""]
    lines += ["#include <moorage.h>", "", '#include "base/type.h"', ""]
    for handle in described(api):
        if handle.kind == "handle":
            lines.append(f"struct {c.type_name(handle.name)} {{")
            lines += [f"    {d};" for f in handle.fields for d in c.declarations(api, f)]
            lines += ["};", ""]
    names = [*api.enums, *(s.name for s in described(api))]
    lines += [f"extern const mr_type {table_name(name)};" for name in names]
    return "\n".join([*lines, "", "#endif", ""])


def generate(api: Api) -> dict[str, str]:
    return {"core/base/types_gen.h": header(api), "core/base/types_gen.c": source(api)}
