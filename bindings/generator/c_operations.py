"""What joins each operation's public function and wire name to its function in the core."""

from __future__ import annotations

from . import c_names as c
from .c_types import field_row, table_name, table_pointer
from .model import NOTICE, Api, Field, Operation, Struct, snake

# Where the core already gives the usual name to something more basic.
RENAMED = {"sandbox_spawn": "sandbox_spawn_process"}

# What the core's function takes in place of a handle: its type and name, and the call to load it.
LOADED = {
    "Sandbox": ("const mr_sandbox", "sandbox", "mr_sandbox_load(client, self->id"),
    "Session": ("mr_session", "session", "mr_session_use(client, self->id"),
    "Process": ("mr_durable", "process", "mr_durable_load(client, self->sandbox, NULL, self->id"),
    "JournalRun": (
        "mr_durable",
        "process",
        "mr_durable_load(client, self->sandbox, self->folder, self->id",
    ),
}

# These take the handle itself.
TAKE_HANDLE = {
    # They work on one that cannot be loaded, or is gone.
    "sandbox_describe",
    "sandbox_destroy",
    "sandbox_forget",
    "sandbox_revert",
    "sandbox_serve_mcp",
    "sandbox_statuses",
    "sandbox_tool_definitions",
    "sandbox_wait_for",
    "session_close",
    # They load it again if another host changes it first.
    "sandbox_label",
    "sandbox_set_network",
    # The core calls them too, where it has only an id or a state that may be old.
    "sandbox_call_tool",
    "session_answer",
    "session_delete",
}


def stem(op: Operation) -> str:
    return f"{snake(op.receiver)}_{op.name}"


def has_self(op: Operation) -> bool:
    return op.receiver != "Client"


def is_loaded(op: Operation) -> bool:
    return op.receiver in LOADED and stem(op) not in TAKE_HANDLE


def upcalls(op: Operation) -> list[tuple[Field, str]]:
    """The operation's callbacks, each with its place in the arguments."""
    each = [(Field("each", "callback", takes=op.yields), "each")] if op.yields else []
    return each + [(f, f"options.{f.name}") for f in op.callbacks]


def arguments_struct(api: Api, op: Operation) -> list[str]:
    lines = ["typedef struct {"]
    lines.append(f"    {'mr_call_options' if op.name == 'close' else c.type_name(op.options_name)}")
    lines[-1] += " options;"
    if has_self(op):
        lines.append(f"    const {c.type_name(op.receiver)} *self;")
    lines += [f"    {d};" for f in op.arguments for d in c.declarations(api, f)]
    if op.yields:
        lines.append(f"    {c.callback_type(op.yields)} each;")
    return [*lines, f"}} {stem(op)}_args;", ""]


def argument_rows(api: Api, op: Operation) -> list[str]:
    owner = f"{stem(op)}_args"
    positional = [Field("self", op.receiver, required=True)] if has_self(op) else []
    options = [Field("deadline", "seconds"), *op.options]
    rows = [field_row(api, f, owner) for f in positional + op.arguments]
    rows += [field_row(api, f, owner, "options.") for f in options]
    return [f"static const mr_field {stem(op)}_arguments[] = {{", *rows, "    {0},", "};", ""]


def callback_rows(op: Operation) -> list[str]:
    lines, rows = [], []
    for index, (field, place) in enumerate(upcalls(op)):
        relay, item = f"relay_{stem(op)}_{field.name}", str(field.takes)
        result = c.type_name(field.returns) if field.returns else "int"
        lines += [
            f"static {result} {relay}(const {c.type_name(item)} *item, void *call)",
            "{",
            f"    return mr_call_{'ask' if field.returns else 'emit'}(call, {index}, item);",
            "}",
            "",
        ]
        rows.append(
            f'    {{"{field.name}", offsetof({stem(op)}_args, {place}), {table_pointer(item)}, '
            f"{table_pointer(field.returns)}, (mr_function){relay}, "
            f"invoke_{c.callback_type(item, field.returns)}}},"
        )
    return [
        *lines,
        f"static const mr_callback {stem(op)}_callbacks[] = {{",
        *rows,
        "    {0},",
        "};",
    ]


def core_name(op: Operation) -> str:
    return f"mr_{RENAMED.get(stem(op), stem(op))}"


def core_prototype(api: Api, op: Operation) -> str:
    parameters = ["mr_client *client"]
    parameters += [f"const {c.type_name(op.receiver)} *self"] if has_self(op) else []
    if is_loaded(op):
        kind, name, _ = LOADED[op.receiver]
        parameters = [f"{kind} *{name}"]
    parameters += [d for f in op.arguments for d in c.declarations(api, f)]
    parameters += [f"const {c.type_name(op.options_name)} *options"] if op.options else []
    parameters += [f"{c.callback_type(op.yields)} each", "void *payload"] if op.yields else []
    parameters += [f"{c.type_name(op.returns)} *out"] if op.returns else []
    return c.wrap(f"int {core_name(op)}({', '.join(parameters)});")


def core_header(api: Api, calls: list[Operation]) -> str:
    about = "The function that the core has for each operation. Each is in its subject's folder."
    lines = [*c.comment(NOTICE), *c.comment(about), "#ifndef MR_SANDBOX_OPERATIONS_GEN_H"]
    lines += ["#define MR_SANDBOX_OPERATIONS_GEN_H", "", '#include "base/types_gen.h"', ""]
    names = ("mr_client", "mr_durable", "mr_sandbox", "mr_session")
    lines += [*(f"typedef struct {name} {name};" for name in names), ""]
    return "\n".join([*lines, *(core_prototype(api, op) for op in calls), "", "#endif", ""])


def runner(api: Api, op: Operation) -> list[str]:
    values = ["client"] + (["args->self"] if has_self(op) else [])
    loading = []
    if is_loaded(op):
        kind, loaded, load = LOADED[op.receiver]
        values = [loaded]
        loading = [
            f"    const {c.type_name(op.receiver)} *self = args->self;",
            f"    {kind.removeprefix('const ')} *{loaded};",
            f"    MR_TRY({load}, &{loaded}));",
        ]
    values += [f"args->{name}" for f in op.arguments for name in c.parameter_names(api, f)]
    values += ["&args->options"] if op.options else []
    values += ["args->each", "args->options.payload"] if op.yields else []
    values += ["result"] if op.returns else []
    return [
        f"static int run_{stem(op)}(mr_client *client, const void *arguments, void *result)",
        "{",
        f"    const {stem(op)}_args *args = arguments;",
        "    (void)args, (void)result;",
        *loading,
        f"    return {core_name(op)}({', '.join(values)});",
        "}",
        "",
    ]


def operation(api: Api, op: Operation) -> list[str]:
    name = stem(op)
    return [
        f"/* {op.wire_name} */",
        "",
        *arguments_struct(api, op),
        *argument_rows(api, op),
        *callback_rows(op),
        "",
        *runner(api, op),
        f"static const mr_operation {name}_operation = {{",
        f'    .name = "{op.wire_name}",',
        f'    .arguments = {{"{op.wire_name}", sizeof({name}_args), false, '
        f"{name}_arguments, NULL}},",
        f"    .options_size = sizeof((({name}_args *)NULL)->options),",
        f"    .result = {table_pointer(op.returns)},",
        f"    .callbacks = {name}_callbacks,",
        f"    .run = run_{name},",
        "};",
        "",
    ]


def public_body(api: Api, op: Operation) -> list[str]:
    receiver, name = snake(op.receiver), stem(op)
    given = [n for f in op.arguments for n in c.parameter_names(api, f)]
    if op.is_link:
        inherited = [
            f"{receiver} ? {receiver}->{f.name} : NULL" for f in api.structs[op.receiver].fields
        ]
        return [
            f"{c.type_name(str(op.returns))} link = {{{', '.join(inherited + given)}}};",
            f"return mr_handle_link({receiver}, {table_pointer(op.returns)}, &link, (void **)out);",
        ]
    values = [f".self = {receiver}"] if has_self(op) else []
    values += [f".{n} = {n}" for n in given]
    values += [".each = each", ".options.payload = payload"] if op.yields else []
    client = f"mr_handle_client({receiver})" if has_self(op) else receiver
    start = f"{name}_args args = {{{', '.join(values) or '0'}}};"
    if op.name == "open":
        return [start, f"return mr_blocking_open(&{name}_operation, &args, options, out);"]
    if op.name == "close":
        release = "mr_object_free" if has_self(op) else "moor_client_free"
        call = f"mr_blocking_call({client}, &{name}_operation, &args, NULL, NULL)"
        return [start, f"moor_error_free({call});", f"{release}({receiver});"]
    out = "(void **)out" if op.returns else "NULL"
    return [start, f"return mr_blocking_call({client}, &{name}_operation, &args, options, {out});"]


def function(prototype: str, *body: str) -> list[str]:
    return [c.wrap(prototype), "{", *(f"    {line}" for line in body), "}", ""]


def struct_functions(api: Api, declared: Struct) -> list[str]:
    name, lines = c.type_name(declared.name), []
    if declared.kind == "handle":
        for f in declared.fields:
            getter = f"const char *{name}_{f.name}(const {name} *handle)"
            lines += function(getter, f"return handle->{f.name};")
        if not any(op.name == "close" for op in api.methods(declared.name)):
            lines += function(f"void {name}_close({name} *handle)", "mr_object_free(handle);")
    elif declared.name == "Error" or any(op.returns == declared.name for op in api.operations):
        lines += function(f"void {name}_free({name} *value)", "mr_object_free(value);")
    if declared.printable:
        body = f"return mr_object_json(&{table_name(declared.name)}, value);"
        lines += function(f"char *{name}_to_json(const {name} *value)", body)
    return lines


def invokers(api: Api) -> list[str]:
    names = {
        c.callback_type(str(f.takes), f.returns) for op in api.operations for f, _ in upcalls(op)
    }
    return [
        line
        for name in sorted(names)
        for line in function(
            f"static int invoke_{name}(mr_function function, const void *item, void *payload)",
            f"return (int)(({name})function)(item, payload);",
        )
    ]


def plugin(declared: Struct) -> list[str]:
    owner, lines, rows = c.type_name(declared.name), [], []
    for index, method in enumerate(declared.fields):
        name = f"{snake(declared.name)}_{method.name}"
        args, result = "args" if method.takes else "NULL", "result" if method.returns else "NULL"
        lines += function(
            f"static int relay_{name}({', '.join(c.method_parameters(method))})",
            f"return mr_plugin_call(self, {index}, {args}, {result});",
        )
        values = ", ".join(v for v in ("plugin->self", args, result) if v != "NULL")
        lines += function(
            f"static int invoke_{name}(const void *table, const void *args, void *result)",
            f"const {owner} *plugin = table;",
            "(void)args, (void)result;",
            f"return plugin->{method.name}({values});",
        )
        rows.append(
            f'    {{"{method.name}", offsetof({owner}, {method.name}), '
            f"{table_pointer(method.takes)}, {table_pointer(method.returns)}, "
            f"(mr_function)relay_{name}, invoke_{name}}},"
        )
    table = f"static const mr_method {snake(declared.name)}_methods[] = {{"
    return [*lines, table, *rows, "    {0},", "};", ""]


def generate(api: Api) -> dict[str, str]:
    calls = [op for op in api.operations if not op.is_link]
    lines = [*c.comment(NOTICE), '#include "api/blocking.h"']
    lines += ['#include "api/object.h"', '#include "api/plugin.h"', '#include "api/upcall.h"']
    lines += ['#include "process/process.h"', '#include "session/session.h"', ""]
    lines += invokers(api)
    lines += [line for op in calls for line in operation(api, op)]
    lines += ["const mr_operation *const mr_operations[] = {"]
    lines += [*(f"    &{stem(op)}_operation," for op in calls), "    NULL,", "};", ""]
    lines += [line for p in api.of_kind("plugin") for line in plugin(p)]
    lines += ["const mr_interface mr_interfaces[] = {"]
    lines += [
        f"    {{&{table_name(p.name)}, {snake(p.name)}_methods}}," for p in api.of_kind("plugin")
    ]
    lines += ["    {0},", "};", ""]
    for op in api.operations:
        lines += function(c.prototype(api, op), *public_body(api, op))
    lines += [line for s in api.structs.values() for line in struct_functions(api, s)]
    return {
        "core/api/operations_gen.c": "\n".join(lines),
        "core/sandbox/operations_gen.h": core_header(api, calls),
    }
