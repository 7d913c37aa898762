"""How the description is spelt in C."""

from __future__ import annotations

import textwrap

from .model import Api, Field, Operation, snake

SCALAR_TYPES = {
    "bool": "bool ",
    "int": "int64_t ",
    "time": "int64_t ",
    "float": "double ",
    "seconds": "double ",
    "string": "const char *",
    "json": "const char *",
    "text": "const char *",
    "bytes": "const char *",
    "map": "const char *const *",
}

# <stdio.h> and <errno.h> may define these as macros.
RESERVED = {"stdout": "out", "stderr": "err", "errno": "errno_name"}


def type_name(name: str) -> str:
    return f"moor_{snake(name)}"


def function_name(op: Operation) -> str:
    return f"{type_name(op.receiver)}_{op.name}"


def member_name(field: Field) -> str:
    return RESERVED.get(field.name, field.name)


def callback_type(item: str, returns: str | None = None) -> str:
    return f"{type_name(item)}_{'decider' if returns else 'callback'}"


def method_parameters(method: Field) -> list[str]:
    parameters = ["void *self"]
    if method.takes:
        parameters.append(f"const {type_name(method.takes)} *args")
    if method.returns:
        parameters.append(f"{type_name(method.returns)} *result")
    return parameters


def declarations(api: Api, field: Field) -> list[str]:
    """A field as C members or parameters: two for counted bytes, otherwise one."""
    name, kind = member_name(field), api.kind(field.type)
    if kind == "method":
        return [f"int (*{name})({', '.join(method_parameters(field))})"]
    if kind == "callback":
        return [f"{callback_type(str(field.takes), field.returns)} {name}"]
    if kind == "enum":
        return [f"{type_name(field.type)} {name}"]
    spelling = SCALAR_TYPES.get(kind) or f"const {type_name(field.type)} *"
    if field.is_list:
        spelling += "const *"
    counted = [f"size_t {name}_size"] if kind in ("text", "bytes") else []
    return [spelling + name, *counted]


def parameter_names(api: Api, field: Field) -> list[str]:
    return [d.replace("*", " ").split()[-1] for d in declarations(api, field)]


def prototype(api: Api, op: Operation) -> str:
    receiver = f"{type_name(op.receiver)} *{snake(op.receiver)}"
    if op.name == "close":
        return f"void {function_name(op)}({receiver})"
    parameters = [] if op.name == "open" else [receiver]
    parameters += [d for f in op.arguments for d in declarations(api, f)]
    if op.yields:
        parameters += [f"{callback_type(op.yields)} each", "void *payload"]
    if not op.is_link:
        parameters.append(f"const {type_name(op.options_name)} *options")
    if result := op.receiver if op.name == "open" else op.returns:
        parameters.append(f"{type_name(result)} **out")
    return f"moor_error *{function_name(op)}({', '.join(parameters)})"


def wrap(code: str) -> str:
    return "\n".join(textwrap.wrap(code, 100, subsequent_indent="    "))


def comment(*paragraphs: str, indent: str = "") -> list[str]:
    lines = [line for p in paragraphs for line in textwrap.wrap(p, 94 - len(indent))]
    if len(lines) <= 1:
        return [f"{indent}/* {line} */" for line in lines]
    return [f"{indent}/*", *(f"{indent} * {line}" for line in lines), f"{indent} */"]
