// Loads the addon.
"use strict";

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const { BUILT, ROOT, requireLinux } = require("./package.js");

/**
 * A `moor_message`.
 * @typedef {{ kind: number, id: number, name: string, json: string, bytes?: Buffer }} Message
 */

/**
 * An error of the core is thrown as `{ number, message }`.
 * @typedef {object} Addon
 * @property {string} version
 * @property {(owner: object, listener: (message?: Message) => void) => void} connect
 *   Makes a client for the owner. The listener gets each message, and nothing once it is freed.
 * @property {(owner: object) => void} disconnect Starts to free the client.
 * @property {(owner: object, held: boolean) => void} hold Whether it keeps the event loop alive.
 * @property {(owner: object, id: number, name: string, json: Buffer, bytes: Buffer) => void} submit
 * @property {(owner: object, id: number) => void} abort
 * @property {(message: Message, json?: Buffer, bytes?: Buffer) => void} release
 *   Gives a message back, with or without a reply.
 */

const { RTLD_NOW, RTLD_DEEPBIND = 0 } = os.constants.dlopen;
const BUILD = `node "${path.join(ROOT, "node/build.js")}"`;

/** @param {string} name @param {number} flags @returns {unknown} */
function open(name, flags) {
  const file = path.join(BUILT, name);
  if (!fs.existsSync(file)) {
    throw new Error(`Moorage is not built: its install script did not run. Run: ${BUILD}`);
  }
  const addon = { exports: {} };
  try {
    process.dlopen(addon, file, flags);
  } catch (cause) {
    throw new Error(`Moorage cannot load (${String(cause)}). To rebuild it, run: ${BUILD}`, {
      cause,
    });
  }
  return addon.exports;
}

requireLinux();

// Node exports parts of its own OpenSSL and nghttp2, which libcurl would mix with the system's.
// Deep binding prevents that. The core cannot be bound so, as it would see no `environ`; and nor
// can anything beside a preloaded allocator, whose memory it would give to libc's free().
open("libraries.node", process.env.LD_PRELOAD ? RTLD_NOW : RTLD_NOW | RTLD_DEEPBIND);

exports.native = /** @type {Addon} */ (open("moorage.node", RTLD_NOW));
exports.Kind = { RESULT: 1, ERROR: 2, ITEMS: 3, QUESTION: 4, PLUGIN: 5 };
