"""What programs can depend on, as lines of fact. A later release must keep every line true."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from generator.go_api import has_options
from generator.model import Api, Field, Operation, Struct


def spelling(field: Field) -> str:
    name = f"[{field.type}]" if field.is_list else field.type
    signature = f"({field.takes or ''})->{field.returns or ''}" * (name in ("callback", "method"))
    return f"{field.name} {name}{signature}{'!' * field.required}{'?' * field.optional}"


def members(owner: str, fields: list[Field]) -> Iterator[str]:
    """With their places, which are the ABI."""
    return (f"{owner} {place} {spelling(field)}" for place, field in enumerate(fields, 1))


def struct_facts(struct: Struct) -> Iterator[str]:
    owner = f"{struct.kind} {struct.name}"
    # A handle is its fields, and a truth its one field, so neither can gain any.
    whole = struct.kind == "handle" or struct.truth
    needed = [field.name for field in struct.fields if field.required or whole]
    yield f"{owner}{' truth' * struct.truth} needs ({' '.join(needed)})"
    if struct.printable:
        yield f"{owner} printable"
    yield from members(owner, struct.fields)


def operation_facts(op: Operation) -> Iterator[str]:
    owner = f"op {op.receiver}.{op.name}"
    arguments = ", ".join(map(spelling, op.arguments))
    gives = f"yields {op.yields}" if op.yields else f"-> {op.returns or 'nothing'}"
    options = op.options_name if has_options(op) else "no options"  # Go's signature shows which
    yield f"{owner} ({arguments}) with {options} {gives}"
    yield from members(owner, op.options)


def api_facts(api: Api) -> Iterator[str]:
    for module in api.modules:
        yield f"header moorage/{module}.h"
    for enum in api.enums.values():
        for place, value in enumerate(enum.values, 1):
            yield f"enum {enum.name} {enum.prefix} {place} {value.name}"
    for struct in api.structs.values():
        yield from struct_facts(struct)
    for op in api.operations:
        yield from operation_facts(op)


def command_facts(program: Path) -> Iterator[str]:
    def help_for(*words: str) -> str:
        return subprocess.check_output([program, *words, "--help"], text=True)

    listing = help_for().partition("\nOptions:\n")[0]
    for name in re.findall(r"^  ([a-z-]+(?: [a-z-]+)?) ", listing, re.MULTILINE):
        text = help_for(*name.split())
        usage = re.search(r"^Usage: (.*)", text, re.MULTILINE)
        assert usage
        yield f"moorage {name} needs ({' '.join(re.findall(r' ([A-Z_]+)', usage[1]))})"
        for option, value in re.findall(r"^  (--[a-z-]+) (\S*)", text, re.MULTILINE):
            for choice in value.split("|") if value.islower() else ["VALUE" if value else ""]:
                yield f"moorage {name} {option} {choice}".strip()
