// One call, from its submission to its last message.
"use strict";

const { isPromise } = require("node:util").types;

const { byName } = require("./encode.js");
const { failure } = require("./errors.js");
const { Kind, native } = require("./native.js");
const { operations } = require("./schema.js");
const { onAbort } = require("./signal.js");

/** @import { Connection } from "./connection.js" */
/** @import { Message } from "./native.js" */
/** @import { Callback, Fields, Type } from "./types.js" */

/** Named as Node's own are. @param {AbortSignal} signal */
function abortError(signal) {
  const error = failure("cancelled", "the call was aborted", { cause: signal.reason });
  return Object.defineProperty(error, "name", { value: "AbortError" });
}

/** An iterator that is dropped in mid-stream never runs its `finally`.
 * @type {FinalizationRegistry<Call>} */
const dropped = new FinalizationRegistry((call) => call.abandon());

class Call {
  #connection;
  #name;
  #operation;
  /** The arguments and options, by name. */
  #given;
  #body;
  #id = 0;
  /** @type {Message[]} */
  #queue = [];
  /** Whether the core has sent its last message. */
  #ended = false;
  /** @type {{ reason: unknown } | undefined} Why the user's side stopped the call. */
  #stopped;
  /** @type {Error | undefined} Why the core did, if it was cancelled or ran out of time. */
  #expired;
  #wake = () => {};
  /** @type {(reason: unknown) => void} Stops the wait for a callback. */
  #interrupt = () => {};

  /**
   * Checks the arguments, and starts nothing.
   * @param {Connection} connection @param {string} name @param {unknown} self
   * @param {unknown[]} args @param {Fields} [options]
   */
  constructor(connection, name, self, args, options) {
    this.#connection = connection;
    this.#name = name;
    this.#operation = operations[name];
    const encoder = connection.encoder();
    this.#body = encoder.finish({ self, ...encoder.call(this.#operation, args, options ?? {}) });
    this.#given = { ...options, ...byName(this.#operation.arguments, args) };
  }

  /** Runs a call that yields nothing. */
  async result() {
    return (await this.#run().next()).value;
  }

  /** A generator's own return() would wait behind a pending next(), which may be for ever. */
  iterator() {
    const items = this.#run();
    const finish = items.return.bind(items);
    items.return = (value) => {
      this.#stop(this);
      return finish(value);
    };
    dropped.register(items, this);
    return items;
  }

  /** Nobody will read any more, so nothing may be held for them. */
  abandon() {
    if (!this.#id) return;
    this.#wake = () => this.#queue.splice(0).forEach((message) => native.release(message));
    this.#wake();
    if (!this.#ended) native.abort(this.#connection, this.#id);
  }

  /** @returns {AsyncGenerator<unknown, unknown>} */
  async *#run() {
    const signal = /** @type {AbortSignal | undefined} */ (this.#given.signal);
    if (signal?.aborted) throw abortError(signal);
    this.#id = this.#connection.submit(this.#name, this.#body, (message) => this.#receive(message));
    const forget = signal && onAbort(signal, () => this.#stop(abortError(signal)));
    try {
      for (;;) {
        const message = await this.#take();
        if (message.kind <= Kind.ERROR) return this.#outcome(message);
        try {
          if (message.kind === Kind.QUESTION) this.#ask(message);
          else if (message.name !== "each") await this.#callBack(message);
          else for (const item of this.#items(message, this.#operation.yields)) yield item;
        } finally {
          // The core sends more once it has this back. Timers and I/O get their turn first.
          if (message.kind === Kind.ITEMS) setImmediate(native.release, message);
        }
      }
    } catch (error) {
      if (error === this) return undefined;
      throw error;
    } finally {
      forget?.();
      await this.#drain();
    }
  }

  /** @param {Message} message */
  #receive(message) {
    this.#queue.push(message);
    this.#ended = message.kind <= Kind.ERROR;
    if (message.kind === Kind.ERROR) {
      const error = this.#error(message);
      if (["cancelled", "deadline", "closed"].includes(error.code)) {
        this.#expired = error;
        setImmediate(this.#interrupt, error);
      }
    }
    this.#wake();
  }

  async #take() {
    if (this.#queue.length === 0) {
      await this.#connection.wait(new Promise((resolve) => (this.#wake = () => resolve(null))));
    }
    return /** @type {Message} */ (this.#queue.shift());
  }

  /** @param {unknown} reason */
  #stop(reason) {
    this.#stopped ??= { reason };
    this.#interrupt(reason);
    if (!this.#ended) native.abort(this.#connection, this.#id);
  }

  /** Ends a call that was left early, so that what it started is gone when the user goes on. */
  async #drain() {
    if (!this.#ended) native.abort(this.#connection, this.#id);
    while (!this.#ended || this.#queue.length > 0) native.release(await this.#take());
  }

  /** @param {Message} message */
  #error(message) {
    const decoder = this.#connection.decoder(message);
    return decoder.error(decoder.json);
  }

  /** A call that finished in spite of an abort keeps its result, which may name a new sandbox.
   * @param {Message} message */
  #outcome(message) {
    const aborted = /** @type {AbortSignal | undefined} */ (this.#given.signal)?.aborted;
    if (this.#stopped && (message.kind === Kind.ERROR || !aborted)) throw this.#stopped.reason;
    if (message.kind === Kind.ERROR) throw this.#error(message);
    const decoder = this.#connection.decoder(message);
    return decoder.value(this.#operation.returns, decoder.json);
  }

  /** @param {Message} message @param {Type | undefined} type */
  *#items(message, type) {
    const decoder = this.#connection.decoder(message);
    for (const json of /** @type {unknown[]} */ (decoder.json)) {
      if (this.#stopped) throw this.#stopped.reason;
      yield decoder.value(type, json);
    }
  }

  /** @param {Message} message */
  #callback(message) {
    const fields = [...this.#operation.arguments, ...this.#operation.options];
    const [field] = fields.filter(({ wire }) => wire === message.name);
    return { field, callback: /** @type {Callback} */ (this.#given[field.name]) };
  }

  /** @param {Message} message */
  async #callBack(message) {
    const { field, callback } = this.#callback(message);
    for (const item of this.#items(message, field.takes)) {
      const returned = callback(item);
      if (isPromise(returned)) await this.#connection.wait(this.#unlessStopped(returned));
    }
  }

  /** A callback that never settles must not outlast the call's signal or deadline.
   * @param {Promise<unknown>} promise */
  #unlessStopped(promise) {
    return new Promise((resolve, reject) => {
      promise.then(resolve, reject);
      this.#interrupt = reject;
      const reason = this.#stopped?.reason ?? this.#expired;
      if (reason) setImmediate(reject, reason);
    });
  }

  /** The call goes on meanwhile, since another host may answer first. @param {Message} message */
  #ask(message) {
    if (this.#stopped) return native.release(message);
    const { field, callback } = this.#callback(message);
    this.#connection.answer(message, field, callback).catch((/** @type {unknown} */ error) => {
      this.#stop(error);
      native.release(message);
    });
  }
}

module.exports = { Call };
