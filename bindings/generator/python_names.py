"""How the description is spelt in Python."""

from __future__ import annotations

import keyword
import textwrap

from .model import NOTICE, Api, Field, snake

OUTPUTS = {
    "bool": "bool",
    "int": "int",
    "float": "float",
    "seconds": "float",
    "time": "dt.datetime",
    "string": "str",
    "text": "str",
    "bytes": "bytes",
    "json": "t.Any",
    "map": "dict[str, str]",
}
INPUTS = OUTPUTS | {
    "seconds": "float | dt.timedelta",
    "string": "str | os.PathLike[str]",
    "bytes": "bytes | bytearray | memoryview",
    "map": "t.Mapping[str, str | os.PathLike[str]]",
}


def name(declared: str) -> str:
    return declared + "_" if keyword.iskeyword(declared) else declared


def is_nullable(field: Field) -> bool:
    """Text, bytes, lists and maps are empty when absent."""
    return field.optional and not field.is_list and field.type not in ("text", "bytes", "map")


def class_name(api: Api, declared: str | None, awaits: bool = False) -> str:
    if declared is None:
        return "None"
    if awaits and api.kind(declared) in ("handle", "plugin"):
        return f"Async{declared}"
    return OUTPUTS.get(declared, declared)


def output_type(api: Api, field: Field) -> str:
    item = "k.Errno" if field.name == "errno" else class_name(api, field.type)
    return f"list[{item}]" if field.is_list else item + " | None" * is_nullable(field)


def input_item(api: Api, declared: str, awaits: bool) -> str:
    kind = api.kind(declared)
    if kind == "enum":
        values = ", ".join(f'"{value.name}"' for value in api.enums[declared].values)
        return f"{declared} | t.Literal[{values}]"
    if kind == "struct":
        return f"{declared} | t.Mapping[str, t.Any]"
    if kind == "plugin" and awaits:
        return f"{declared} | Async{declared}"
    return INPUTS.get(declared) or class_name(api, declared, awaits)


def input_type(api: Api, field: Field, awaits: bool) -> str:
    if field.type == "callback":
        answer = f"{input_item(api, field.returns, awaits)} | None" if field.returns else "object"
        if awaits and field.returns:
            answer += f" | t.Awaitable[{answer}]"
        return f"t.Callable[[{field.takes}], {answer}]"
    item = input_item(api, field.type, awaits)
    return f"t.Sequence[{item}]" if field.is_list else item


def parameters(api: Api, fields: list[Field], awaits: bool = False) -> list[str]:
    """Required fields are positional, and the rest are keywords."""
    spelt = [(f.required, f"{name(f.name)}: {input_type(api, f, awaits)}") for f in fields]
    keywords = [f"{text} | None = None" for required, text in spelt if not required]
    return [text for required, text in spelt if required] + ["*"] * bool(keywords) + keywords


def values(fields: list[Field]) -> str:
    """A dictionary of the arguments, on several lines if there are many."""
    members = [f'"{f.name}": {name(f.name)}' for f in fields]
    if len(members) <= 2:
        return "{" + ", ".join(members) + "}"
    return "{\n" + "".join(f"    {member},\n" for member in members) + "}"


def kind_name(declared: str | None) -> str:
    if declared in OUTPUTS:
        return f"k.{declared.upper()}"
    return f"_{snake(declared).upper()}" if declared else "None"


def field_row(field: Field) -> str:
    kind = "k.ERRNO" if field.name == "errno" else kind_name(field.type)
    if field.type in ("callback", "method"):
        kind = f"p.Function({kind_name(field.takes)}, {kind_name(field.returns)})"
    if field.is_list:
        kind = f"k.List({kind})"
    flags = ", required=True" * field.required + ", nullable=True" * is_nullable(field)
    return f's.Field("{field.name}", {kind}{flags}),'


def indent(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def docstring(doc: str, fields: list[Field] | None = None) -> list[str]:
    lines = textwrap.wrap(doc, 84)
    if fields:
        lines += ["", "Args:"]
    for f in fields or []:
        text = f"{name(f.name)}: {f.doc}"
        lines += textwrap.wrap(text, 88, initial_indent=" " * 4, subsequent_indent=" " * 8)
    text = "\n".join(lines).replace("\\", "\\\\").replace('"', '\\"')
    return (f'"""{text}\n"""' if len(lines) > 1 else f'"""{text}"""').split("\n") if text else []


def function(head: str, given: list[str], returns: str, body: list[str]) -> list[str]:
    signature = [f"{head}({', '.join(['self', *given])}) -> {returns}:"]
    if len(signature[0]) > 96:
        signature = [f"{head}(", *(f"    {p}," for p in ["self", *given]), f") -> {returns}:"]
    return ["", *signature, *indent("\n".join(body).split("\n"))]


def attributes(api: Api, fields: list[Field]) -> list[str]:
    return [
        line
        for f in fields
        for line in [f"{name(f.name)}: {output_type(api, f)}", *docstring(f.doc)]
    ]


def python_class(head: str, doc: str, body: list[str]) -> list[str]:
    gap = [""] if body and body[0] else []
    return ["", "", f"class {head}:", *indent([*docstring(doc), *gap, *body])]


def module(doc: str, imports: list[str], exported: list[str], body: list[str]) -> str:
    top = [f"# {NOTICE}", "# ruff: noqa: E501, I001, F401", "# fmt: off", f'"""{doc}"""', ""]
    top += ["from __future__ import annotations", ""]
    top += ["import abc", "import datetime as dt", "import os", "import typing as t", ""]
    top += ["from . import _kinds as k, _plugins as p, _structs as s", *imports, ""]
    top += ["__all__ = [", *(f'    "{each}",' for each in exported), "]"]
    return "\n".join([*top, *body, ""])
