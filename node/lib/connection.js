// One client of the core: sends its calls, and routes its messages to them and to plug-ins.
"use strict";

const { Decoder } = require("./decode.js");
const { Encoder } = require("./encode.js");
const { MoorageError, failure, fromAddon } = require("./errors.js");
const { Kind, native } = require("./native.js");

/** @import { Message } from "./native.js" */
/** @import { Callback, Field, Fields } from "./types.js" */

const CLOSED = { code: "closed", message: "the client is closed" };

/** @param {unknown} thrown @param {string} name */
function errorReply(thrown, name) {
  if (thrown instanceof MoorageError) return thrown;
  return failure("plugin", `the plug-in's ${name} failed: ${String(thrown)}`);
}

class Connection {
  /** @type {Map<number, (message: Message) => void>} */
  #calls = new Map();
  /** @type {{ plugin: Fields, methods: Field[] }[]} */
  #plugins = [];
  #lastId = 0;
  #waiters = 0;
  #makeHandle;
  /** @type {(() => void) | undefined} Set once the client is being freed. */
  #freed;

  /** @param {(type: string, connection: Connection, fields: Fields) => unknown} makeHandle */
  constructor(makeHandle) {
    this.#makeHandle = makeHandle;
    try {
      native.connect(this, (message) => this.#receive(message));
    } catch (thrown) {
      throw fromAddon(thrown);
    }
  }

  encoder() {
    return new Encoder((plugin, methods) => this.#plugins.push({ plugin, methods }));
  }

  /** @param {Message} message */
  decoder(message) {
    return new Decoder(message, (type, fields) => this.#makeHandle(type, this, fields));
  }

  checkOpen() {
    if (this.#freed) throw failure(CLOSED.code, CLOSED.message);
  }

  /** @param {string} name @param {[Buffer, Buffer]} body @param {(message: Message) => void} listener */
  submit(name, body, listener) {
    this.checkOpen();
    const id = ++this.#lastId;
    try {
      native.submit(this, id, name, ...body);
    } catch (thrown) {
      throw fromAddon(thrown);
    }
    this.#calls.set(id, listener);
    return id;
  }

  /** The process stays alive only while someone waits for the core. */
  hold() {
    if (this.#waiters++ === 0) native.hold(this, true);
  }

  letGo() {
    if (--this.#waiters === 0) native.hold(this, false);
  }

  /** Holds on until it settles. @template T @param {Promise<T>} promise */
  async wait(promise) {
    this.hold();
    try {
      return await promise;
    } finally {
      this.letGo();
    }
  }

  /** Calls the user's function with a message's argument, and replies with what it returns.
   * @param {Message} message @param {Field} field @param {Callback} callback */
  async answer(message, field, callback) {
    const decoder = this.decoder(message);
    const value = await callback(decoder.value(field.takes, decoder.json));
    const encoder = this.encoder();
    const undecided = field.kind === "callback" && (value === undefined || value === null);
    const result =
      field.returns && !undecided
        ? encoder.value(field.returns, value, `${field.name}'s result`)
        : null;
    native.release(message, ...encoder.finish({ result }));
  }

  /** @returns {Promise<void>} */
  disconnect() {
    return new Promise((resolve) => {
      this.#freed = resolve;
      native.disconnect(this);
    });
  }

  /** @param {Message} [message] */
  #receive(message) {
    if (!message) return this.#end();
    if (message.kind === Kind.PLUGIN) return void this.#serve(message);
    const listener = this.#calls.get(message.id);
    if (message.kind <= Kind.ERROR) this.#calls.delete(message.id);
    listener?.(message);
  }

  /** @param {Message} message */
  async #serve(message) {
    const { plugin, methods } = this.#plugins[message.id - 1];
    const [method] = methods.filter(({ wire }) => wire === message.name);
    try {
      await this.answer(
        message,
        method,
        /** @type {Callback} */ (plugin[method.name]).bind(plugin),
      );
    } catch (thrown) {
      const { code, message: text, retryable, errno } = errorReply(thrown, method.name);
      const error = { code, message: text, retryable, errno };
      native.release(message, ...this.encoder().finish({ error }));
    }
  }

  /** Calls are left only if closing was itself cut short. */
  #end() {
    const json = JSON.stringify(CLOSED);
    for (const id of this.#calls.keys()) this.#receive({ kind: Kind.ERROR, id, name: "", json });
    this.#freed?.();
  }
}

module.exports = { Connection };
