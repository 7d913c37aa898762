"""The types and methods of the Go package. go/encode.go reads the tags that are written here."""

from __future__ import annotations

import re

from .go_names import (
    PREAMBLE,
    after_name,
    comment,
    exported,
    field_type,
    is_reader,
    is_writers,
    parameter,
    value_type,
)
from .model import Api, Enum, Field, Operation, Struct, pascal

IMPORTS = ("context", "encoding/json", "io", "iter", "reflect", "time")


def type_comment(declared: Enum | Struct) -> list[str]:
    return comment(after_name(declared.name + ":", declared.doc))


def enum(declared: Enum) -> list[str]:
    prefix = "Err" if declared.name == "ErrorCode" else declared.name
    lines = [*type_comment(declared), f"type {declared.name} string", "", "const ("]
    for value in declared.values:
        lines += comment(value.doc, "\t")
        lines.append(f'\t{prefix}{exported(value.name)} {declared.name} = "{value.name}"')
    return [*lines, ")"]


def member(api: Api, field: Field) -> list[str]:
    tags = f'json:"{field.name}{",omitempty" if field.optional else ""}"'
    if field.optional and field.type == "string" and not field.is_list:
        tags += ' absent:"null"'
    spelling = f"{exported(field.name)} {field_type(api, field, field.optional)}"
    return [*comment(field.doc, "\t"), f"\t{spelling} `{tags}`"]


def struct(api: Api, declared: Struct) -> list[str]:
    name = declared.name
    members = [line for field in declared.fields for line in member(api, field)]
    lines = [*type_comment(declared), f"type {name} struct {{", *members, "}"]
    has_seconds = any(field.type == "seconds" for field in declared.fields)
    if declared.printable or has_seconds:
        lines += ["", "// MarshalJSON writes the form that the moorage command prints."]
        lines += function(f"(v {name}) MarshalJSON() ([]byte, error)", "marshal(&v)")
    if has_seconds:
        lines += ["", "// UnmarshalJSON reads what MarshalJSON writes."]
        lines += function(f"(v *{name}) UnmarshalJSON(data []byte) error", "unmarshal(data, v)")
    return lines


def function(signature: str, value: str) -> list[str]:
    return [f"func {signature} {{", f"\treturn {value}", "}"]


def receiver(name: str) -> str:
    return name[0].lower()


def handle(api: Api, declared: Struct) -> list[str]:
    name, self = declared.name, receiver(declared.name)
    members = [line for field in declared.fields for line in member(api, field)]
    lines = [*type_comment(declared), f"type {name} struct {{", "\thandle", *members, "}", ""]
    close = next((op for op in api.methods(name) if op.name == "close"), None)
    doc = after_name("Close", close.doc if close else "Gives up the handle, and ends no work.")
    lines += comment(f"{doc} Later calls fail with [ErrClosed]. Closing again does nothing.")
    operation = close.wire_name if close else ""
    return lines + function(
        f"({self} *{name}) Close() error", f'closeHandle({self}, "{operation}")'
    )


def plugin_method(api: Api, method: Field) -> list[str]:
    name = exported(method.name)
    takes = f", args {value_type(api, method.takes)}" if method.takes else ""
    returns = f"({value_type(api, method.returns)}, error)" if method.returns else "error"
    signature = f"\t{name}(ctx context.Context{takes}) {returns}"
    return [*comment(after_name(name, method.doc), "\t"), signature]


def plugin(api: Api, declared: Struct) -> list[str]:
    name = declared.name
    optional = {f"{name}With{exported(m.name)}": m for m in declared.fields if not m.required}
    lines = type_comment(declared)
    if optional:
        lines += comment(f"It may also be a {' or a '.join(f'[{n}]' for n in optional)}.")
    lines.append(f"type {name} interface {{")
    lines += [line for m in declared.fields if m.required for line in plugin_method(api, m)]
    lines.append("}")
    for extended, method in optional.items():
        lines += ["", f"// {extended} is a [{name}] with an optional method."]
        lines += [f"type {extended} interface {{", f"\t{name}", *plugin_method(api, method), "}"]
    return lines


def plugin_tables(api: Api) -> list[str]:
    lines = [
        "// methodsOf gives the methods of a plug-in by their names in the core.",
        "func methodsOf(kind reflect.Type, plugin any) map[string]any {",
        "\tmethods := map[string]any{}",
        "\tswitch kind {",
    ]
    for declared in api.of_kind("plugin"):
        lines.append(f"\tcase reflect.TypeFor[{declared.name}]():")
        for method in declared.fields:
            name, entry = exported(method.name), f'methods["{method.name}"]'
            if method.required:
                lines.append(f"\t\t{entry} = plugin.({declared.name}).{name}")
            else:
                lines.append(f"\t\tif p, ok := plugin.({declared.name}With{name}); ok {{")
                lines += [f"\t\t\t{entry} = p.{name}", "\t\t}"]
    return [*lines, "\t}", "\treturn methods", "}"]


def writers(api: Api, field: Field) -> list[str]:
    lines = []
    for stream in api.enums["Stream"].values:
        lines += comment(
            f"Takes {stream.doc.lower().rstrip('.')} as it comes. Once any writer is set, nothing"
            " is collected, and a stream with no writer is discarded.",
            "\t",
        )
        tags = f'json:"{stream.name}" callback:"{field.name}"'
        lines.append(f"\t{exported(stream.name)} io.Writer `{tags}`")
    return lines


def option(api: Api, op: Operation, field: Field) -> list[str]:
    if is_writers(field):
        return writers(api, field)
    name, doc = exported(field.name), field.doc
    if is_reader(field):
        name = "Stdin" if any(map(is_writers, op.fields)) else "Reader"
        doc = "Where to read the input from, as it is needed."
    return [*comment(doc, "\t"), f'\t{name} {field_type(api, field, True)} `json:"{field.name}"`']


def has_options(op: Operation) -> bool:
    """Options that the description names get their parameter now, so that they can be added."""
    return bool(op.options) or op.options_name != f"{op.receiver}{pascal(op.name)}Options"


def options(api: Api, op: Operation) -> list[str]:
    owner = "Open" if op.name == "open" else f"{op.receiver}.{exported(op.name)}"
    lines = comment(f"{op.options_name} are the options of [{owner}]. Zero means the default.")
    members = [line for field in op.options for line in option(api, op, field)]
    if not members:
        return [*lines, f"type {op.options_name} struct{{}}"]
    return [*lines, f"type {op.options_name} struct {{", *members, "}"]


def method_comment(op: Operation, fields: list[Field]) -> list[str]:
    lines = comment(after_name(exported(op.name), op.doc))
    for field in fields:
        lines += ["//", *comment(after_name(parameter(field) + ":", field.doc))]
    return lines


def link(api: Api, op: Operation) -> list[str]:
    self = receiver(op.receiver)
    values = [f"{self}.{exported(field.name)}" for field in api.structs[op.receiver].fields]
    values += [parameter(field) for field in op.fields]
    members = zip(api.structs[str(op.returns)].fields, values, strict=False)
    made = ", ".join(f"{exported(field.name)}: {value}" for field, value in members)
    parameters = ", ".join(f"{parameter(f)} {field_type(api, f)}" for f in op.fields)
    return method_comment(op, op.fields) + function(
        f"({self} *{op.receiver}) {exported(op.name)}({parameters}) *{op.returns}",
        f"link({self}, &{op.returns}{{{made}}})",
    )


def method(api: Api, op: Operation) -> list[str]:
    self = receiver(op.receiver)
    parameters = ["ctx context.Context"]
    parameters += [f"{parameter(field)} {field_type(api, field)}" for field in op.arguments]
    parts = [f"on: {self}", f'operation: "{op.wire_name}"']
    if op.arguments:
        given = ", ".join(f'"{field.name}": &{parameter(field)}' for field in op.arguments)
        parts.append(f"arguments: arguments{{{given}}}")
    if op.yields and op.returns:
        parameters.append(f"each func({value_type(api, op.yields)})")
        parts.append("each: each")
    if has_options(op):
        parameters.append(f"options *{op.options_name}")
        parts.append("options: options")

    request = f"request{{{', '.join(parts)}}}"
    if op.returns:
        returns, value = f"(*{op.returns}, error)", f"result[{op.returns}](ctx, {request})"
    elif op.yields:
        item = value_type(api, op.yields)
        returns, value = f"iter.Seq2[{item}, error]", f"stream[{item}](ctx, {request})"
    else:
        returns, value = "error", f"{request}.run(ctx, nil)"
    signature = f"({self} *{op.receiver}) {exported(op.name)}({', '.join(parameters)}) {returns}"
    if truth := api.truth_field(op):
        head = f"func {signature.removesuffix(returns)}(bool, error) {{"
        body = [
            f"\tfound, err := {value}",
            f"\treturn err == nil && found.{exported(truth.name)}, err",
        ]
        return [*method_comment(op, op.arguments), head, *body, "}"]
    return method_comment(op, op.arguments) + function(signature, value)


def declarations(api: Api) -> list[list[str]]:
    """Client, Open and Client.Close are written by hand."""
    kinds = {"struct": struct, "handle": handle, "plugin": plugin}
    blocks = [enum(declared) for declared in api.enums.values()]
    blocks += [kinds[s.kind](api, s) for s in api.structs.values() if s.name != "Client"]
    for op in api.operations:
        if op.is_link:
            blocks.append(link(api, op))
        elif op.name != "close":
            blocks += [options(api, op)] if has_options(op) else []
            blocks += [method(api, op)] if op.name != "open" else []
    return [*blocks, plugin_tables(api)]


def generate(api: Api) -> dict[str, str]:
    body = "\n\n".join("\n".join(block) for block in declarations(api))
    code = re.sub(r"//.*", "", body)
    used = [path for path in IMPORTS if re.search(rf"\b{path.split('/')[-1]}\.", code)]
    imports = "".join(f'\t"{path}"\n' for path in used)
    return {"go/api_gen.go": f"{PREAMBLE}package moorage\n\nimport (\n{imports})\n\n{body}\n"}
