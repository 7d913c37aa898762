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

/** The core sends more once it has a batch back. Timers and I/O get their turn first.
 * @param {Message} message */
function releaseSoon(message) {
  setImmediate(native.release, message);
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
  /** @type {(() => void) | undefined} */
  #forgetSignal;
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
    this.#start();
    try {
      return this.#outcome(await this.#next());
    } finally {
      this.#forgetSignal?.();
      if (!this.#isOver()) await this.#drain();
    }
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

  #start() {
    const signal = /** @type {AbortSignal | undefined} */ (this.#given.signal);
    if (signal?.aborted) throw abortError(signal);
    this.#id = this.#connection.submit(this.#name, this.#body, (message) => this.#receive(message));
    this.#forgetSignal = signal && onAbort(signal, () => this.#stop(abortError(signal)));
  }

  /** @returns {AsyncGenerator<unknown, unknown>} */
  async *#run() {
    this.#start();
    try {
      for (;;) {
        const message = await this.#next();
        if (message.kind <= Kind.ERROR) return this.#outcome(message);
        try {
          for (const item of this.#items(message, this.#operation.yields)) yield item;
        } finally {
          releaseSoon(message);
        }
      }
    } catch (error) {
      if (error === this) return undefined;
      throw error;
    } finally {
      this.#forgetSignal?.();
      await this.#drain();
    }
  }

  /** Serves the user's callbacks until there are items to yield, or the last message has come. */
  async #next() {
    for (;;) {
      const message = this.#queue.shift() ?? (await this.#arrival());
      if (message.kind <= Kind.ERROR || message.name === "each") return message;
      if (message.kind === Kind.QUESTION) this.#ask(message);
      else await this.#callBack(message);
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

  /** Takes a message from a queue that is now empty. @returns {Promise<Message>} */
  #arrival() {
    this.#connection.hold();
    return new Promise((resolve) => {
      this.#wake = () => {
        this.#wake = () => {};
        this.#connection.letGo();
        resolve(/** @type {Message} */ (this.#queue.shift()));
      };
    });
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
    while (!this.#isOver()) native.release(this.#queue.shift() ?? (await this.#arrival()));
  }

  #isOver() {
    return this.#ended && this.#queue.length === 0;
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
    try {
      for (const item of this.#items(message, field.takes)) {
        const returned = callback(item);
        if (isPromise(returned)) await this.#connection.wait(this.#unlessStopped(returned));
      }
    } finally {
      releaseSoon(message);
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
