// Checks the user's values, and puts them in the form of the narrow entry.
"use strict";

const { isDate, isUint8Array } = require("node:util").types;

const { enums, structs } = require("./schema.js");

/** @import { Field, Fields, Operation, Type } from "./types.js" */

/** No message shows a value, which might be a secret. @param {string} message */
function typeError(message) {
  return Object.assign(new TypeError(message), { code: "invalid" });
}

/** @param {unknown} ok @param {string} path @param {string} what @returns {asserts ok} */
function expect(ok, path, what) {
  if (!ok) throw typeError(`${path} must be ${what}`);
}

/** Not a Map or an array, whose contents would be lost. @param {unknown} value @returns {value is Fields} */
function isObject(value) {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/** @param {unknown} value */
function isJson(value) {
  try {
    return JSON.stringify(value).length > 0;
  } catch {
    return false;
  }
}

/** @type {Record<string, [what: string, test: (value: unknown) => boolean]>} */
const SCALARS = {
  bool: ["a boolean", (value) => typeof value === "boolean"],
  int: ["an integer", Number.isSafeInteger],
  float: ["a number", Number.isFinite],
  seconds: ["a number of seconds, 0 or more", (n) => Number.isFinite(n) && Number(n) >= 0],
  time: ["a Date", (value) => isDate(value) && !Number.isNaN(value.getTime())],
  string: ["a string without NUL", (value) => typeof value === "string" && !value.includes("\0")],
  text: ["a string", (value) => typeof value === "string"],
  json: ["a JSON value", isJson],
};

/** @param {Field[]} fields @param {unknown[]} values In the same order. */
function byName(fields, values) {
  /** @type {Fields} */
  const named = {};
  for (let i = 0; i < fields.length; i++) named[fields[i].name] = values[i];
  return named;
}

/** Encodes one call or one reply. */
class Encoder {
  /** @type {Uint8Array[]} */
  #chunks = [];
  #size = 0;
  #addPlugin;

  /** @param {(plugin: Fields, methods: Field[]) => number} addPlugin Gives a plug-in its number. */
  constructor(addPlugin) {
    this.#addPlugin = addPlugin;
  }

  /** @param {Fields} body @returns {[json: Buffer, bytes: Buffer]} */
  finish(body) {
    return [Buffer.from(JSON.stringify(body)), Buffer.concat(this.#chunks)];
  }

  /** @param {Operation} operation @param {unknown[]} args @param {unknown} options */
  call({ name, arguments: fields, options: optional }, args, options) {
    expect(isObject(options), `${name}: options`, "an object");
    return {
      ...this.#known(fields, byName(fields, args), `${name}: `),
      ...this.#fields(optional, options, `${name}: `),
    };
  }

  /** @param {Type} type @param {unknown} value @param {string} path @returns {unknown} */
  value(type, value, path) {
    if (!type.list) return this.#single(type, value, path);
    expect(Array.isArray(value), path, "an array");
    return Array.from(value, (item, i) => this.#single(type, item, `${path}[${i}]`));
  }

  /** @param {Type} type @param {unknown} value @param {string} path @returns {unknown} */
  #single({ kind, type = "" }, value, path) {
    switch (kind) {
      case "bytes":
        return this.#bytes(typeof value === "string" ? Buffer.from(value) : value, path);
      case "map":
        expect(isObject(value), path, "an object of strings");
        for (const key in value) this.#single({ kind: "string" }, value[key], `${path}.${key}`);
        return value;
      case "enum":
        expect(enums[type].includes(value), path, `one of ${enums[type].join(", ")}`);
        return value;
      case "struct":
      case "handle":
        expect(isObject(value), path, "an object");
        return this.#fields(structs[type], value, `${path}.`);
      case "plugin":
        return this.#plugin(structs[type], value, path);
      case "callback":
      case "method":
        expect(typeof value === "function", path, "a function");
        return true;
      case "signal":
        expect(value instanceof AbortSignal, path, "an AbortSignal");
        return undefined;
      default:
        expect(SCALARS[kind][1](value), path, SCALARS[kind][0]);
        return value;
    }
  }

  /** @param {unknown} value @param {string} path */
  #bytes(value, path) {
    expect(isUint8Array(value), path, "a Uint8Array or a string");
    this.#chunks.push(value);
    this.#size += value.length;
    return [this.#size - value.length, value.length];
  }

  /** A plug-in may have any other properties. @param {Field[]} methods @param {unknown} value @param {string} path */
  #plugin(methods, value, path) {
    expect(isObject(value), path, "an object");
    return { ...this.#known(methods, value, `${path}.`), self: this.#addPlugin(value, methods) };
  }

  /** @param {Field[]} fields @param {Fields} given @param {string} prefix */
  #fields(fields, given, prefix) {
    const unknown = Object.keys(given).find((key) => !fields.some(({ name }) => name === key));
    if (unknown === undefined) return this.#known(fields, given, prefix);
    const known = fields.map(({ name }) => name).join(", ");
    throw typeError(`${prefix}${unknown} is unknown (known: ${known})`);
  }

  /** @param {Field[]} fields @param {Fields} given @param {string} prefix */
  #known(fields, given, prefix) {
    /** @type {Fields} */
    const encoded = {};
    for (const field of fields) {
      const value = given[field.name];
      if (field.required || (value !== undefined && value !== null)) {
        encoded[field.wire] = this.value(field, value, prefix + field.name);
      }
    }
    return encoded;
  }
}

module.exports = { Encoder, byName };
