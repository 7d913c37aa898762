"""How the description is spelt in Go."""

from __future__ import annotations

import re
import textwrap

from .model import NOTICE, Api, Field

PREAMBLE = f"""\
// Code generated from the API description. DO NOT EDIT.
// {NOTICE}

//go:build linux && cgo

"""

SCALAR_TYPES = {
    "bool": "bool",
    "int": "int64",
    "float": "float64",
    "seconds": "time.Duration",
    "time": "time.Time",
    "string": "string",
    "text": "string",
    "bytes": "[]byte",
    "json": "json.RawMessage",
    "map": "map[string]string",
}

INITIALISMS = set(
    "acp api ca cpu dns fd gid gpu http https id io ip json mcp ok os pid pty sha ssh tcp tls ttl"
    " tty uid uri url".split()
)

# Go's keywords, and the names that generated functions use themselves.
RESERVED = set(
    "arguments break call case chan const context continue ctx default defer each else fallthrough"
    " for func go goto if import interface link map options package range request result return"
    " select stream struct switch type var".split()
)


def exported(name: str) -> str:
    def spell(word: str) -> str:
        if word in INITIALISMS:
            return word.upper()
        if word.endswith("s") and word[:-1] in INITIALISMS:
            return word[:-1].upper() + "s"
        return word.capitalize()

    return "".join(spell(word) for word in name.split("_"))


def parameter(field: Field) -> str:
    first, _, rest = field.name.partition("_")
    name = "reader" if is_reader(field) else first + exported(rest)
    return name + "Arg" if name in RESERVED else name


def is_reader(field: Field) -> bool:
    return field.name == "input_fd"


def is_writers(field: Field) -> bool:
    return field.type == "callback" and field.takes == "Output"


def value_type(api: Api, name: str) -> str:
    return f"*{name}" if api.kind(name) == "handle" else SCALAR_TYPES.get(name, name)


def field_type(api: Api, field: Field, may_be_absent: bool = False) -> str:
    if is_reader(field):
        return "io.Reader"
    if field.type == "callback":
        return f"func({value_type(api, str(field.takes))}) {field.returns or ''}".strip()
    if field.is_list:
        return "[]" + value_type(api, field.type)
    if may_be_absent and api.kind(field.type) == "struct":
        return "*" + field.type
    return value_type(api, field.type)


def comment(text: str, indent: str = "") -> list[str]:
    """Go's comments have no code spans, and gofmt would turn some backticks into quotes."""
    plain = re.sub(r"`([^`]*)`", r'"\1"', text)
    return [f"{indent}// {line}" for line in textwrap.wrap(plain, 93, break_on_hyphens=False)]


def after_name(name: str, doc: str) -> str:
    """A documentation comment starts with the name that it is about."""
    return f"{name} {doc[:1].lower()}{doc[1:]}" if doc else ""
