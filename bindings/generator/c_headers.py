"""The public headers: one for each module of the description."""

from __future__ import annotations

from . import c_names as c
from .model import NOTICE, Api, Enum, Field, Operation, Struct, snake

UNITS = {
    "time": " Milliseconds since 1970.",
    "seconds": " In seconds.",
    "json": " JSON text.",
    "map": " `NAME=value` strings, then NULL.",
}


def field_doc(field: Field) -> str:
    doc = field.doc + UNITS.get(field.type, "")
    if field.is_list:
        doc += " Ends with NULL."
    return doc + (" Optional." if field.type == "method" and not field.required else "")


def members(api: Api, fields: list[Field]) -> list[str]:
    lines = []
    for field in fields:
        lines += c.comment(field_doc(field), indent="    ")
        lines += [f"    {d};" for d in c.declarations(api, field)]
    return lines


def enum(declared: Enum) -> list[str]:
    lines = [*c.comment(declared.doc), "typedef enum {"]
    for number, value in enumerate(declared.values, 1):
        lines += c.comment(value.doc, indent="    ")
        lines.append(f"    {declared.prefix}_{value.name.upper()} = {number},")
    return [*lines, f"}} {c.type_name(declared.name)};", ""]


def handle(api: Api, declared: Struct) -> list[str]:
    name = c.type_name(declared.name)
    parameter = f"{name} *{snake(declared.name)}"
    lines = []
    for field in declared.fields:
        lines += c.comment(f"{field.doc} Valid until the handle is closed.")
        lines += [f"MOOR_API const char *{name}_{field.name}(const {parameter});", ""]
    if not any(op.name == "close" for op in api.methods(declared.name)):
        lines += c.comment("Frees the handle, and ends no work. Accepts NULL.")
        lines += [f"MOOR_API void {name}_close({parameter});", ""]
    return lines


def struct(api: Api, declared: Struct) -> list[str]:
    if declared.kind == "handle":
        return handle(api, declared)
    name = c.type_name(declared.name)
    lines = [*c.comment(declared.doc), f"struct {name} {{", "    size_t struct_size;"]
    if declared.kind == "plugin":
        lines += ["    /* Passed to each method. */", "    void *self;"]
    lines += [*members(api, declared.fields), "};", ""]
    if declared.name == "Error" or any(op.returns == declared.name for op in api.operations):
        lines += [f"MOOR_API void {name}_free({name} *value);", ""]
    if declared.printable:
        lines += c.comment("One line of JSON, for moor_string_free(); NULL if memory runs out.")
        lines += [f"MOOR_API char *{name}_to_json(const {name} *value);", ""]
    return lines


def operation(api: Api, op: Operation) -> list[str]:
    lines = []
    if not op.is_link and op.name != "close":
        name = c.type_name(op.options_name)
        lines += [f"typedef struct {name} {{", "    MOOR_CALL_OPTIONS;", *members(api, op.options)]
        lines += [f"}} {name};", ""]
    doc = op.doc + (" Frees the handle. Accepts NULL." if op.name == "close" else "")
    lines += c.comment(doc, *(f"- {f.name}: {field_doc(f)}" for f in op.arguments))
    return [*lines, c.wrap(f"MOOR_API {c.prototype(api, op)};"), ""]


def header(module: str, doc: str, includes: list[str], body: list[str]) -> str:
    guard = f"MOORAGE_{module.upper()}_H"
    top = [*c.comment(doc, NOTICE), f"#ifndef {guard}", f"#define {guard}", ""]
    top += [f"#include <moorage/{name}.h>" for name in includes]
    return "\n".join([*top, "", "MOOR_BEGIN_DECLS", "", *body, "MOOR_END_DECLS", "", "#endif", ""])


def module_header(api: Api, module: str) -> str:
    structs = [s for s in api.structs.values() if s.module == module]
    operations = [op for op in api.operations if op.module == module]
    body = [line for s in structs for line in struct(api, s)]
    body += [line for op in operations for line in operation(api, op)]
    return header(module, api.modules[module], ["types"], body)


def callback_shapes(api: Api) -> list[tuple[str, str | None]]:
    shapes = [(str(f.takes), f.returns) for op in api.operations for f in op.callbacks]
    shapes += [(op.yields, None) for op in api.operations if op.yields]
    return list(dict.fromkeys(shapes))


def types_header(api: Api) -> str:
    body = []
    for declared in api.of_kind("handle"):
        name = c.type_name(declared.name)
        body += [*c.comment(declared.doc), f"typedef struct {name} {name};", ""]
    names = [c.type_name(s.name) for s in api.structs.values() if s.kind != "handle"]
    body += [*(f"typedef struct {name} {name};" for name in names), ""]
    body += [line for declared in api.enums.values() for line in enum(declared)]
    for item, returns in callback_shapes(api):
        result, name = c.type_name(returns) if returns else "int", c.callback_type(item, returns)
        parameters = f"const {c.type_name(item)} *{snake(item)}, void *payload"
        body.append(c.wrap(f"typedef {result} (*{name})({parameters});"))
    return header("types", "The names and constants that all headers share.", ["base"], [*body, ""])


def generate(api: Api) -> dict[str, str]:
    files = {f"include/moorage/{m}.h": module_header(api, m) for m in api.modules}
    files["include/moorage/types.h"] = types_header(api)
    everything = [f"#include <moorage/{m}.h>" for m in sorted([*api.modules, "async"])]
    top = c.comment("All of Moorage. moorage/base.h has the rules that every call follows.", NOTICE)
    files["include/moorage.h"] = "\n".join(
        [*top, "#ifndef MOORAGE_H", "#define MOORAGE_H", "", *everything, "", "#endif", ""]
    )
    return files
