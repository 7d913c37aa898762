"""Python's enums, exceptions, structs and plug-in base classes."""

from __future__ import annotations

from . import python_names as py
from .model import Api, Enum, Field, Struct, pascal

# The built-in exceptions that a Python programmer would expect to catch these codes by.
BUILT_IN = {"invalid": "ValueError", "not_found": "LookupError", "deadline": "TimeoutError"}


def enum(declared: Enum) -> list[str]:
    body = []
    for value in declared.values:
        body += [f'{value.name.upper()} = "{value.name}"', *py.docstring(value.doc)]
    return py.python_class(f"{declared.name}(k.StringEnum)", declared.doc, body)


def struct(api: Api, declared: Struct) -> list[str]:
    is_error = declared.name == "Error"
    given = [f for f in declared.fields if not (is_error and f.name == "code")]
    body = ([] if is_error else ["__slots__ = ()"]) + py.attributes(api, declared.fields)
    start = [f"super().__init__({py.values(given)})"]
    body += py.function("def __init__", py.parameters(api, given), "None", start)
    base = "s.Failure" if is_error else "s.Struct"
    return py.python_class(f"{declared.name}({base})", declared.doc, body)


def error_name(code: str) -> str:
    return f"{pascal(code)}Error"


def errors(api: Api) -> list[str]:
    lines = []
    for code in api.enums["ErrorCode"].values:
        bases = ", ".join(filter(None, ["Error", BUILT_IN.get(code.name), f'code="{code.name}"']))
        *gap, head, doc = py.python_class(f"{error_name(code.name)}({bases})", code.doc, [])
        # A TimeoutError is an OSError, whose own `errno` is declared as a number.
        lines += [*gap, head + "  # type: ignore[misc]" * ("TimeoutError" in bases), doc]
    return lines


def plugin_method(api: Api, method: Field, awaits: bool) -> list[str]:
    head = f"{'async ' * awaits}def {py.name(method.name)}"
    given = [f"args: {method.takes}", "/"] if method.takes else []
    body = [*py.docstring(method.doc + " Optional." * (not method.required))]
    body.append("raise NotImplementedError")
    _, *lines = py.function(head, given, py.class_name(api, method.returns), body)
    return ["", "@abc.abstractmethod" if method.required else "@p.optional", *lines]


def plugin(api: Api, declared: Struct, awaits: bool) -> list[str]:
    body = [line for method in declared.fields for line in plugin_method(api, method, awaits)]
    return py.python_class(
        f"{py.class_name(api, declared.name, awaits)}(abc.ABC)", declared.doc, body
    )


def tables(api: Api) -> list[str]:
    """These follow the classes, so that a field may have any type, wherever that is declared."""
    lines = ["", ""]
    lines += [f"{py.kind_name(name)} = k.Enum({name})" for name in api.enums]
    lines += [f"{py.kind_name(s.name)} = s.Object({s.name})" for s in api.of_kind("struct")]
    for declared in api.of_kind("struct") + api.of_kind("plugin"):
        head = f"{declared.name}._describe("
        if declared.kind == "plugin":
            head = f"{py.kind_name(declared.name)} = p.Plugin("
        lines += [head, *py.indent([py.field_row(f) for f in declared.fields]), ")"]
    return lines


def class_names(api: Api) -> list[str]:
    names = [*api.enums, *(s.name for s in api.structs.values() if s.kind != "handle")]
    return names + [f"Async{s.name}" for s in api.of_kind("plugin")]


def generate(api: Api) -> dict[str, str]:
    body = [line for declared in api.enums.values() for line in enum(declared)]
    body += [line for declared in api.of_kind("struct") for line in struct(api, declared)]
    body += errors(api)
    for declared in api.of_kind("plugin"):
        body += plugin(api, declared, False) + plugin(api, declared, True)
    exported = class_names(api) + [error_name(code.name) for code in api.enums["ErrorCode"].values]
    doc = "Enums, structs, exceptions, and the base classes of plug-ins."
    return {"python/moorage/_types.py": py.module(doc, [], sorted(exported), body + tables(api))}
