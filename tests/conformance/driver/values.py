"""Values on their way from a scenario to a runner, and back, by the types of the description."""

import dataclasses
import re
from datetime import datetime, timezone

from generator.model import Field

from . import API

ZERO_TIME = "0001-01-01T00:00:00Z"  # Go's
ZEROS = {"bool": False, "int": 0, "float": 0, "seconds": 0, "string": "", "text": "", "map": {}}
TIME = re.compile(r"(2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)")


def marked(field, value, folder):
    """What a runner is sent for `value`. Plug-ins keep their files in `folder`."""
    if isinstance(value, dict) and "$raw" in value:
        return value["$raw"]
    if field.is_list:
        return [marked(dataclasses.replace(field, is_list=False), item, folder) for item in value]
    kind = API.kind(field.type)
    mark = {"$": kind, "type": field.type} if kind != field.type else {"$": kind}
    match kind:
        case "bytes":
            value = value.encode() if isinstance(value, str) else value
            value = value["$hex"] if isinstance(value, dict) else value.hex()
        case "struct":
            value = marked_members(API.structs[field.type].fields, value, folder)
        case "callback":
            mark["name"] = field.name
            value = None if value is True else marked(Field("", field.returns), value, folder)
        case "plugin":
            value = str(folder)
        case "bool" | "int" | "float" | "string" | "text":
            return value
    return {**mark, "value": value}


def marked_members(fields, values, folder):
    known = {field.name: field for field in fields}
    return {
        name: marked(known[name], value, folder) if name in known else value["$raw"]
        for name, value in values.items()
    }


def spelling(name):
    return name.replace("_", "").lower()


def instant(text):
    """A time, in UTC and to the millisecond."""
    found = TIME.fullmatch(text)
    assert found, f"{text!r} is not a time"
    moment = datetime.strptime(f"{found[1]}{found[2] or '.0'}{found[3]}", "%Y-%m-%dT%H:%M:%S.%f%z")
    return moment.astimezone(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def plain(type_name, value):
    """What a runner reported, checked against its type and in one form for every language."""
    match kind := API.kind(type_name):
        case "struct" | "handle":
            members = {spelling(name): member for name, member in value.items()}
            return {f.name: plain_member(f, members) for f in API.structs[type_name].fields}
        case "bytes":
            assert isinstance(value, dict), f"{value!r} is not bytes"
            return bytes.fromhex(value["value"])
        case "enum":
            assert value in [v.name for v in API.enums[type_name].values], f"{type_name}: {value}"
        case "time":
            return instant(value)
        case "float" | "seconds":
            assert type(value) in (int, float), f"{value!r} is not a number"
        case "bool" | "int" | "string" | "text" | "map":
            assert type(value) is type(ZEROS[kind]), f"{value!r} is not of type {kind}"
    return value


def plain_member(field, members):
    assert field.optional or spelling(field.name) in members, f"no {field.name} in {members}"
    value = members.get(spelling(field.name))
    if field.is_list:
        return [plain(field.type, item) for item in value or []]
    is_zero_time = field.type == "time" and value == ZERO_TIME
    if field.optional and (not value or is_zero_time):
        return "" if field.type == "text" else None
    if value is None:
        return b"" if field.type == "bytes" else ZEROS.get(field.type)
    return plain(field.type, value)
