"""The Node package's TypeScript declarations.

A struct that the library gives has every field; one that users give may leave out those that are
not required. One that travels both ways is declared twice, as `Name` and `NameInit`.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

from .model import NOTICE, Api, Enum, Field, Operation, Struct
from .node_names import CALL_OPTIONS, camel, error_names, iterated, method, parameter

SCALARS = {
    "bool": "boolean",
    "int": "number",
    "float": "number",
    "seconds": "number",
    "time": "Date",
    "string": "string",
    "text": "string",
    "bytes": "Buffer",
    "json": "unknown",
    "map": "{ [name: string]: string }",
    "signal": "AbortSignal",
    "Error": "MoorageError",
}
NEVER_NULL = ("text", "bytes", "map", "json")


def reachable(api: Api, names: Iterable[str | None]) -> set[str]:
    found: set[str] = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name and name not in found and api.kind(name) == "struct":
            found.add(name)
            waiting += [field.type for field in api.structs[name].fields]
    return found


class Declarations:
    def __init__(self, api: Api) -> None:
        self.api = api
        given = [f for op in api.operations for f in op.fields]
        given += [f for plugin in api.of_kind("plugin") for f in plugin.fields]
        results = [name for op in api.operations for name in (op.returns, op.yields)]
        results += [f.type for handle in api.of_kind("handle") for f in handle.fields]
        self.inputs = reachable(api, [name for f in given for name in (f.type, f.returns)])
        self.outputs = reachable(api, results + [f.takes for f in given])
        self.field_names = {f.name for f in given}
        self.field_names |= {f.name for s in api.structs.values() for f in s.fields}

    def comment(self, text: str, indent: str = "") -> str:
        parts = text.replace("*/", "*\\/").split("`")
        parts[1::2] = [camel(code) if code in self.field_names else code for code in parts[1::2]]
        lines = [line for p in "`".join(parts).splitlines() for line in textwrap.wrap(p, 90)]
        if len(lines) > 1:
            lines = ["/**", *(f" * {line}" for line in lines), " */"]
        elif lines:
            lines = [f"/** {lines[0]} */"]
        return "".join(f"{indent}{line}\n" for line in lines)

    def member(self, doc: str, declaration: str) -> str:
        return f"{self.comment(doc, '  ')}  {declaration};\n"

    def output(self, name: str | None) -> str:
        return SCALARS.get(name, name) if name else "void"

    def input(self, name: str) -> str:
        if name == "bytes":
            return "Uint8Array | string"
        return f"{name}Init" if name in self.inputs & self.outputs else self.output(name)

    def function(self, field: Field) -> str:
        argument = (
            f"{field.takes[0].lower()}{field.takes[1:]}: {field.takes}" if field.takes else ""
        )
        if not field.returns:
            return f"({argument}) => unknown"
        result = self.input(field.returns) + (" | undefined" if field.type == "callback" else "")
        return f"({argument}) => {result} | Promise<{result}>"

    def input_type(self, field: Field) -> str:
        if field.type in ("callback", "method"):
            return f"({self.function(field)})"
        return f"readonly {self.input(field.type)}[]" if field.is_list else self.input(field.type)

    def input_member(self, field: Field) -> str:
        name, spelt = camel(field.name), self.input_type(field)
        text = f"{name}: {spelt}" if field.required else f"{name}?: {spelt} | null | undefined"
        return self.member(field.doc, text)

    def output_member(self, field: Field, prefix: str = "") -> str:
        spelt = self.output(field.type)
        if field.is_list:
            spelt += "[]"
        elif field.optional and field.type not in NEVER_NULL:
            spelt += " | null"
        return self.member(field.doc, f"{prefix}{camel(field.name)}: {spelt}")

    def block(self, doc: str, head: str, members: Iterable[str]) -> str:
        return f"\n{self.comment(doc)}export {head} {{\n{''.join(members)}}}\n"

    def enum(self, enum: Enum) -> str:
        values = "".join(f'\n  // {value.doc}\n  | "{value.name}"' for value in enum.values)
        return f"\n{self.comment(enum.doc)}export type {enum.name} ={values};\n"

    def struct(self, struct: Struct) -> str:
        name, text = struct.name, ""
        if name in self.outputs and name != "Error":
            text += self.block(
                struct.doc, f"interface {name}", map(self.output_member, struct.fields)
            )
        if name in self.inputs or struct.kind == "plugin":
            members = map(self.input_member, struct.fields)
            text += self.block(struct.doc, f"interface {self.input(name)}", members)
        return text

    def errors(self) -> str:
        error = self.api.structs["Error"]
        constructor = (
            "constructor(message: string, details?: { retryable?: boolean; cause?: unknown })"
        )
        members = [self.output_member(f, "readonly ") for f in error.fields if f.name != "message"]
        members += [self.member("", constructor), self.member("", "toJSON(): object")]
        text = self.block(error.doc, "class MoorageError extends Error", members)
        for code in self.api.enums["ErrorCode"].values:
            head = f"class {error_names(self.api)[code.name]} extends MoorageError"
            text += self.block(code.doc, head, [self.member("", f'readonly code: "{code.name}"')])
        return text

    def options(self, op: Operation) -> str:
        head = f"interface {op.options_name} extends CallOptions"
        return self.block("", head, map(self.input_member, op.options)) if op.options else ""

    def method(self, op: Operation) -> str:
        parameters = [f"{parameter(f)}: {self.input_type(f)}" for f in op.arguments]
        result = "boolean" if self.api.truth_field(op) else self.output(op.returns)
        if not op.is_link:
            parameters.append(f"options?: {op.options_name if op.options else 'CallOptions'}")
            result = f"AsyncGenerator<{op.yields}, {result}>" if op.yields else f"Promise<{result}>"
        name = camel(op.name)
        if op.wire_name == "client.open":
            name, result = "static open", "Promise<Client>"
        doc = op.doc + "".join(f"\n@param {parameter(f)} {f.doc}" for f in op.arguments)
        return self.member(doc, f"{name}({', '.join(parameters)}): {result}")

    def handle(self, handle: Struct) -> str:
        members = [self.member("", "private constructor()")]
        members += [self.output_member(field, "readonly ") for field in handle.fields]
        members += map(self.method, self.api.methods(handle.name))
        if not method(self.api, handle.name, "close"):
            members.append(
                self.member("Closes this handle, and ends nothing.", "close(): Promise<void>")
            )
        members.append(self.member("", "[Symbol.asyncDispose](): Promise<void>"))
        if item := iterated(self.api, handle.name):
            members.append(
                self.member("", f"[Symbol.asyncIterator](): AsyncGenerator<{item}, void>")
            )
        return self.block(handle.doc, f"class {handle.name}", members)


def generate(api: Api) -> dict[str, str]:
    declare = Declarations(api)
    parts = [
        f'// {NOTICE}\n/// <reference types="node" />\n\nexport const version: string;\n',
        declare.block("", "interface CallOptions", map(declare.input_member, CALL_OPTIONS)),
        declare.errors(),
        *map(declare.enum, api.enums.values()),
        *map(declare.struct, api.of_kind("struct") + api.of_kind("plugin")),
        *map(declare.options, api.operations),
        *map(declare.handle, api.of_kind("handle")),
    ]
    return {"node/index.d.ts": "".join(parts)}
