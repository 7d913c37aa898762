"""The C conformance runner's calls. C has no reflection, so each is written out."""

from __future__ import annotations

from . import c_names as c
from .c_operations import function, stem, upcalls
from .c_types import table_pointer
from .model import NOTICE, Api, Field, Operation, snake

CONVERSIONS = {
    "bool": ["mr_json_is({}, MR_JSON_TRUE)"],
    "int": ["mr_json_int({})"],
    "float": ["mr_json_float({})"],
    "seconds": ["mr_json_float(unmarked({}))"],
    "json": ["mr_json_text(unmarked({}))"],
    "text": ["to_text({}).data", "to_text({}).size"],
    "bytes": ["to_bytes({}).data", "to_bytes({}).size"],
}


def converted(api: Api, field: Field, source: str) -> list[str]:
    """An expression for each of the field's members in C, from the JSON value `source`."""
    if field.is_list:
        return [f"to_list(to_{snake(field.type)}, {source})"]
    if api.kind(field.type) == "enum":
        return [f"to_enum({table_pointer(field.type)}, {source})"]
    forms = CONVERSIONS.get(field.type, [f"to_{snake(field.type)}({{}})"])
    return [form.format(source) for form in forms]


def assignments(api: Api, field: Field, target: str, source: str) -> list[str]:
    pairs = zip(c.parameter_names(api, field), converted(api, field, source), strict=True)
    return [f"{target}{name} = {value};" for name, value in pairs]


def input_structs(api: Api, fields: list[Field]) -> list[str]:
    """The structs that the fields hold, each after those that it holds."""
    names = []
    for field in fields:
        if api.kind(field.type) == "struct":
            names += [*input_structs(api, api.structs[field.type].fields), field.type]
    return list(dict.fromkeys(names))


def constructor(api: Api, name: str) -> list[str]:
    body = ["if (!json)", "    return NULL;"]
    body += [f"{c.type_name(name)} *value = MR_NEW({c.type_name(name)});"]
    body += ["value->struct_size = sizeof *value;"]
    for field in api.structs[name].fields:
        body += assignments(api, field, "value->", f'mr_json_get(unmarked(json), "{field.name}")')
    prototype = f"static const void *to_{snake(name)}(const mr_json *json)"
    return function(prototype, *body, "return value;")


def callback(op: Operation, field: Field) -> list[str]:
    item = table_pointer(field.takes)
    report = f'report_callback(c, "{field.name}", {item}, item, {table_pointer(field.returns)})'
    return function(
        f"static {c.type_name(field.returns) if field.returns else 'int'} {stem(op)}_{field.name}"
        f"(const {c.type_name(str(field.takes))} *item, void *c)",
        f"return {f'report_item(c, {item}, item)' if field.name == 'each' else report};",
    )


def options(api: Api, op: Operation) -> list[str]:
    lines = [
        f"{c.type_name(op.options_name)} options = {{sizeof options, deadline(c), c->cancel}};"
    ]
    lines += ["options.payload = c;"] if op.callbacks else []
    for field in op.options:
        source = f'option(c, "{field.name}")'
        if field.type == "callback":
            lines.append(f"options.{field.name} = {source} ? {stem(op)}_{field.name} : NULL;")
        else:
            lines += assignments(api, field, "options.", source)
    return lines


def reporting(api: Api, result: str) -> list[str]:
    name = c.type_name(result)
    if api.kind(result) != "handle":
        return [f"c->result = describe({table_pointer(result)}, out);", f"{name}_free(out);"]
    fields = api.structs[result].fields
    template = ",".join(f"'{f.name}':%s" for f in fields)
    getters = "".join(f", {name}_{f.name}(out)" for f in fields)
    return ["if (out)", f'    keep_handle(c, out, mr_json_format("{{{template}}}"{getters}));']


def call_body(api: Api, op: Operation) -> list[str]:
    if op.name == "close":
        return [f"{c.function_name(op)}(c->receiver);", "return NULL;"]
    result = op.receiver if op.name == "open" else op.returns
    values = [] if op.name == "open" else ["c->receiver"]
    for index, field in enumerate(op.arguments):
        values += converted(api, field, f"argument(c, {index})")
    values += [f"{stem(op)}_each", "c"] if op.yields else []
    values += [] if op.is_link else ["&options"]
    values += ["&out"] if result else []
    lines = [] if op.is_link else options(api, op)
    call = f"{c.function_name(op)}({', '.join(values)})"
    if not result:
        return [*lines, f"return {call};"]
    lines += [f"{c.type_name(result)} *out;", f"moor_error *error = {call};"]
    return [*lines, *reporting(api, result), "return error;"]


def generate(api: Api) -> dict[str, str]:
    lines = [*c.comment(NOTICE), '#include "runner.h"', ""]
    for name in input_structs(api, [f for op in api.operations for f in op.fields]):
        lines += constructor(api, name)
    for op in api.operations:
        lines += [line for field, _ in upcalls(op) for line in callback(op, field)]
        lines += function(f"static moor_error *{stem(op)}(call *c)", *call_body(api, op))
    lines += ["const operation operations[] = {"]
    lines += [f'    {{"{op.receiver}", "{op.name}", {stem(op)}}},' for op in api.operations]
    return {"tests/conformance/runners/c/calls_gen.c": "\n".join([*lines, "    {0},", "};", ""])}
