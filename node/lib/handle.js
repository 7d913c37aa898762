// The base of every handle, and what their generated methods are made of.
"use strict";

const { Call } = require("./call.js");
const { Connection } = require("./connection.js");
const { byName } = require("./encode.js");
const { failure } = require("./errors.js");
const { operations, structs } = require("./schema.js");

/** @import { Fields } from "./types.js" */

/** @type {Record<string, typeof Handle>} The generated classes, by name. */
const handleClasses = {};

/** @param {string} type @param {Connection} connection @param {Fields} fields */
function makeHandle(type, connection, fields) {
  return new handleClasses[type](new Receiver(type, connection, fields));
}

/** The private half of a handle. */
class Receiver {
  #type;
  #connection;
  /** @type {unknown} Its fields, as the core takes them. A client has none. */
  #self;
  /** @type {Promise<void> | undefined} */
  #closing;

  /** @param {string} type @param {Connection} connection @param {Fields} fields */
  constructor(type, connection, fields) {
    this.#type = type;
    this.#connection = connection;
    this.fields = fields;
    if (type === "Client") return;
    this.#self = connection.encoder().value({ kind: "handle", type }, fields, type);
  }

  /** @param {string} name @param {unknown[]} args @param {Fields} [options] */
  async call(name, args, options) {
    this.#checkOpen();
    const result = await this.#prepare(name, args, options).result();
    const { truth } = operations[name];
    return truth ? /** @type {Fields} */ (result)[truth] : result;
  }

  /** @param {string} name @param {unknown[]} args @param {Fields} [options] */
  iterate(name, args, options) {
    this.#checkOpen();
    return this.#prepare(name, args, options).iterator();
  }

  /** @param {string} name @param {unknown[]} args */
  link(name, args) {
    this.#checkOpen();
    this.#connection.encoder().call(operations[name], args, {});
    const type = String(operations[name].returns?.type);
    const values = [...Object.values(this.fields), ...args];
    return makeHandle(type, this.#connection, byName(structs[type], values));
  }

  /** @param {string} [name] Its operation for closing, if it has one. @param {Fields} [options] */
  async close(name, options) {
    this.#closing ??= this.#close(name ? this.#prepare(name, [], options) : undefined);
    await this.#closing;
  }

  /** @param {Call} [call] */
  async #close(call) {
    try {
      await call?.result();
    } catch (error) {
      // Closing the client has closed its handles.
      if (/** @type {Fields} */ (error).code !== "closed") throw error;
    } finally {
      if (this.#type === "Client") await this.#connection.disconnect();
    }
  }

  #checkOpen() {
    if (this.#closing) throw failure("closed", `the ${this.#type.toLowerCase()} is closed`);
    this.#connection.checkOpen();
  }

  /** @param {string} name @param {unknown[]} args @param {Fields} [options] */
  #prepare(name, args, options) {
    return new Call(this.#connection, name, this.#self, args, options);
  }
}

class Handle {
  /** @param {Receiver} receiver */
  constructor(receiver) {
    if (!(receiver instanceof Receiver)) {
      throw new TypeError(`${new.target.name} has no public constructor: start with Client.open()`);
    }
    for (const [name, value] of Object.entries(receiver.fields)) {
      Object.defineProperty(this, name, { value, enumerable: true });
    }
  }

  /** @this {{ close(): Promise<void> }} */
  [Symbol.asyncDispose]() {
    return this.close();
  }
}

/** @param {Fields} [options] */
async function openClient(options) {
  const receiver = new Receiver("Client", new Connection(makeHandle), {});
  try {
    await receiver.call("client.open", [], options);
  } catch (error) {
    await receiver.close("client.close");
    throw error;
  }
  return new handleClasses.Client(receiver);
}

module.exports = { Handle, handleClasses, openClient };
