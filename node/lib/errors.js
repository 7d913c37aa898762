// The error classes: one for each code.
"use strict";

const { errorNames } = require("./schema.js");

/** @typedef {{ code?: string, retryable?: boolean, stderr?: string | null, errno?: string | null, cause?: unknown }} Details */

class MoorageError extends Error {
  /** @param {string} message @param {Details} [details] */
  constructor(message, { cause, ...fields } = {}) {
    super(message, cause === undefined ? {} : { cause });
    this.code = "plugin";
    this.retryable = false;
    /** @type {string | null} */
    this.errno = null;
    Object.assign(this, { stderr: null }, fields);
  }

  toJSON() {
    return Object.fromEntries([["message", this.message], ...Object.entries(this)]);
  }
}

/** @param {typeof MoorageError} type @param {string} name */
function named(type, name) {
  Object.defineProperty(type.prototype, "name", { value: name, writable: true });
  return Object.defineProperty(type, "name", { value: name });
}

/** @type {Record<string, typeof MoorageError>} */
const errorClasses = {};
for (const [code, name] of Object.entries(errorNames)) {
  const type = class extends MoorageError {
    /** @param {string} message @param {Details} [details] */
    constructor(message, details) {
      super(message, { ...details, code });
    }
  };
  errorClasses[code] = named(type, name);
}
named(MoorageError, "MoorageError");

/** @param {string} code @param {string} message @param {Details} [details] */
function failure(code, message, details) {
  return new errorClasses[code](message, details);
}

/** What the addon threw, as one of ours. @param {unknown} thrown */
function fromAddon(thrown) {
  if (thrown instanceof Error) return failure("unavailable", thrown.message);
  const { number, message } = /** @type {{ number: number, message: string }} */ (thrown);
  return failure(Object.keys(errorNames)[number - 1], message);
}

module.exports = { MoorageError, errorClasses, failure, fromAddon };
