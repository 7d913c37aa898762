"""Reads the API description."""

from __future__ import annotations

import re
from pathlib import Path

from .model import SCALARS, Api, Enum, Field, Operation, Struct, Value, pascal, snake

ENUM = re.compile(r"enum (\w+)(?: prefix (\w+))?")
STRUCT = re.compile(r"(struct|handle|plugin) (\w+)( printable)?( truth)?")
OPERATION = re.compile(r"(op|link) (\w+)\.(\w+)(?: with (\w+))?(?: -> (\w+))?(?: yields (\w+))?")
TYPE = re.compile(r"(?:\[(\w+)\]|(\w+)(?:\((\w*)\)(?:->(\w+))?)?)([!?]?)")

Declaration = Enum | Struct | Operation


class DescriptionError(Exception):
    pass


def declare(api: Api, line: str, module: str, doc: str) -> Declaration:
    if line.split()[1] in api.enums | api.structs:
        raise DescriptionError("this name is declared twice")
    if m := ENUM.fullmatch(line):
        api.enums[m[1]] = Enum(m[1], module, doc, m[2] or f"MOOR_{snake(m[1]).upper()}")
        return api.enums[m[1]]
    if m := STRUCT.fullmatch(line):
        api.structs[m[2]] = Struct(m[2], module, doc, m[1], bool(m[3]), bool(m[4]))
        return api.structs[m[2]]
    if m := OPERATION.fullmatch(line):
        options = m[4] or f"{m[2]}{pascal(m[3])}Options"
        api.operations.append(
            Operation(m[2], m[3], module, doc, options, m[5], m[6], is_link=m[1] == "link")
        )
        return api.operations[-1]
    raise DescriptionError("expected enum, struct, handle, plugin, op or link")


def add_member(owner: Declaration, line: str) -> Field | Value:
    name, rest = line.split(None, 1)
    if isinstance(owner, Enum):
        owner.values.append(Value(name, rest))
        return owner.values[-1]
    spelling, doc = rest.split(None, 1)
    m = TYPE.fullmatch(spelling)
    if not m:
        raise DescriptionError(f"{spelling} is not a type")
    owner.fields.append(
        Field(name, m[1] or m[2], doc, bool(m[1]), m[5] == "!", m[5] == "?", m[3] or None, m[4])
    )
    return owner.fields[-1]


def read_module(api: Api, path: Path) -> None:
    comment: list[str] = []
    owner: Declaration | None = None
    member: Field | Value | None = None
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        try:
            if line.startswith("#"):
                comment.append(line[1:].strip())
            elif not line.strip():
                api.modules.setdefault(path.stem, " ".join(comment))
                comment = []
            elif line.startswith(" " * 5) and member:
                member.doc += " " + line.strip()
            elif line.startswith(" ") and owner:
                member = add_member(owner, line.strip())
            else:
                owner, member = declare(api, line, path.stem, " ".join(comment)), None
                comment = []
        except (DescriptionError, ValueError, IndexError) as error:
            raise DescriptionError(f"{path}:{number}: {error}") from None


def check_names(api: Api) -> None:
    known = {None, "callback", "method", *SCALARS, *api.enums, *api.structs}
    owners: list[Struct | Operation] = [*api.structs.values(), *api.operations]
    for owner in owners:
        used = [name for f in owner.fields for name in (f.type, f.takes, f.returns)]
        if isinstance(owner, Operation):
            used += [owner.receiver, owner.returns, owner.yields]
        if unknown := [name for name in used if name not in known]:
            raise DescriptionError(
                f"{owner.module}.api: {owner.name}: {unknown[0]} is not declared"
            )


def read(folder: Path) -> Api:
    api = Api()
    for path in sorted(folder.glob("*.api")):
        read_module(api, path)
    check_names(api)
    return api
