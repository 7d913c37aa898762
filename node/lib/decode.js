// Turns what the core sends into the values that users see.
"use strict";

const { failure } = require("./errors.js");
const { readers, structs } = require("./schema.js");

/** @import { Message } from "./native.js" */
/** @import { Fields, Type } from "./types.js" */

/** What stands for a value that was left out. @param {Type} type */
function absent({ kind, list }) {
  if (list) return [];
  if (kind === "text") return "";
  if (kind === "bytes") return Buffer.alloc(0);
  return kind === "map" ? {} : null;
}

/** Decodes one message. */
class Decoder {
  #bytes;
  #makeHandle;
  #lastTime = { text: "", milliseconds: NaN };

  /** @param {Message} message @param {(type: string, fields: Fields) => unknown} makeHandle */
  constructor(message, makeHandle) {
    /** @type {unknown} */
    this.json = JSON.parse(message.json);
    this.#bytes = message.bytes;
    this.#makeHandle = makeHandle;
  }

  /** @param {Type | undefined} type @param {unknown} json @returns {unknown} */
  value(type, json) {
    if (!type) return undefined;
    if (json === undefined || json === null) return absent(type);
    if (!type.list) return this.#single(type, json);
    return /** @type {unknown[]} */ (json).map((item) => this.#single(type, item));
  }

  /** @param {unknown} json */
  error(json) {
    const { code, message, ...details } = this.#fields("Error", json);
    return failure(String(code), String(message), details);
  }

  /** @param {Type} type @param {unknown} json */
  #single({ kind, type = "" }, json) {
    switch (kind) {
      case "time":
        return this.#date(String(json));
      case "bytes": {
        const [offset, size] = /** @type {number[]} */ (json);
        return this.#bytes?.subarray(offset, offset + size) ?? Buffer.alloc(0);
      }
      case "struct":
        return type === "Error" ? this.error(json) : this.#fields(type, json);
      case "handle":
        return this.#makeHandle(type, this.#fields(type, json));
      default:
        return json;
    }
  }

  /** The items of one message mostly share their time. @param {string} text */
  #date(text) {
    if (text !== this.#lastTime.text) this.#lastTime = { text, milliseconds: Date.parse(text) };
    return new Date(this.#lastTime.milliseconds);
  }

  /** @param {string} type @param {unknown} json */
  #fields(type, json) {
    return readers[type](/** @type {Fields} */ (json), structs[type], this);
  }
}

module.exports = { Decoder };
