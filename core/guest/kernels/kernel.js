// The JavaScript kernel. core/process/kernel.c describes what it reads and writes.
//
// Cells run in the inspector's REPL mode, as in a browser's console: that is what lets them use
// `await` at the top level, keep what they declare, and declare it again.
import fs from "node:fs";
import inspector from "node:inspector";
import { createRequire } from "node:module";
import readline from "node:readline";
import util from "node:util";
import vm from "node:vm";

const TABLE_ROWS = 1000;
const JSON_DEPTH = 90; // the host reads 100 levels, and the reply takes a few
const LONGEST_TIMER = 2 ** 31 - 1;
const PNG_SIGNATURE = Buffer.from("89504e470d0a1a0a", "hex");
const FORMS = ["json", "png", "jpeg", "svg", "html", "markdown", "latex"];

/** @typedef {Record<string, any>} Fields */

const session = new inspector.Session();
const writeOutput = process.stdout.write.bind(process.stdout);
const writeErrors = process.stderr.write.bind(process.stderr);
let cells = 0;
/** @type {Fields[]} */
let results = [];
let images = Buffer.alloc(0);

/** @param {unknown} value */
const isRecord = (value) => Boolean(value) && Object.getPrototypeOf(value) === Object.prototype;

/** @param {Fields[]} records */
function tableOf(records) {
  const shown = records.slice(0, TABLE_ROWS);
  const columns = [...new Set(shown.flatMap(Object.keys))];
  const rows = shown.map((record) => columns.map((name) => record[name] ?? null));
  return { columns, rows, total_rows: records.length };
}

/** @param {unknown} value @returns {boolean} */
const isShallow = (value, depth = JSON_DEPTH) =>
  !(value instanceof Object) ||
  (depth > 0 && Object.values(value).every((item) => isShallow(item, depth - 1)));

/** Null for what JSON cannot hold, such as a cycle or a BigInt. @param {unknown} value */
function plainJson(value) {
  try {
    const plain = JSON.parse(JSON.stringify(value));
    return isShallow(plain) ? plain : null;
  } catch {
    return null;
  }
}

/** @param {any} value */
function formsOf(value) {
  /** @type {Fields} */
  const forms = Object.fromEntries(FORMS.map((name) => [name, value?.[`_repr_${name}_`]?.()]));
  if (Array.isArray(value) || isRecord(value)) forms.json ??= value;
  forms.json = plainJson(forms.json);
  if (Array.isArray(forms.json) && forms.json.length && forms.json.every(isRecord)) {
    forms.table = tableOf(forms.json);
  }
  if (value instanceof Uint8Array && PNG_SIGNATURE.equals(value.subarray(0, 8))) forms.png = value;
  return Object.entries(forms).filter(([, form]) => form !== undefined && form !== null);
}

/** @param {unknown} value @param {[string, any][]} forms */
function addResult(value, forms) {
  /** @type {Fields} */
  const result = { text: util.inspect(value) };
  for (const [name, form] of forms) {
    if (name === "png" || name === "jpeg") {
      const image = Buffer.from(form, "base64");
      result[name] = [images.length, image.length];
      images = Buffer.concat([images, image]);
    } else {
      result[name] = name === "json" || name === "table" ? form : String(form);
    }
  }
  results.push(result);
}

/** @param {any} thrown */
function errorOf(thrown) {
  if (!(thrown instanceof Error)) {
    return { name: "Error", message: util.inspect(thrown), traceback: "" };
  }
  const lines = String(thrown.stack).split("\n");
  const own = lines.findIndex((line) => /^ +at .*(node:inspector|\[eval\d*\])/.test(line));
  const traceback = lines.slice(0, own < 0 ? undefined : own).join("\n");
  return { name: String(thrown.name), message: String(thrown.message), traceback };
}

/** The value that the inspector describes. @param {Fields} remote @returns {any} */
function valueOf({ objectId, value, unserializableValue }) {
  if (!objectId) return unserializableValue ? vm.runInThisContext(unserializableValue) : value;
  const functionDeclaration = "(value) => { globalThis[Symbol.for('moorage')] = value }";
  session.post("Runtime.callFunctionOn", {
    objectId,
    functionDeclaration,
    arguments: [{ objectId }],
  });
  return Reflect.get(globalThis, Symbol.for("moorage"));
}

/** @param {string} code */
function parses(code) {
  try {
    return Boolean(new vm.Script(`async () => {${code}\n}`));
  } catch {
    return false;
  }
}

/**
 * The inspector's scripts cannot import, so they call ours. A stray "@" breaks only real code, which
 * tells that from strings and comments.
 * @param {string} code
 */
const redirectImports = (code) =>
  code.replace(/(?<![.\w$])import(?=\s*\()/g, (word, at) =>
    parses(`${code.slice(0, at)}@${code.slice(at)}`) ? word : "$import",
  );

/** @param {boolean} timedOut */
function interruption(timedOut) {
  const [name, cause] = timedOut ? ["TimeoutError", "timed out"] : ["Error", "was interrupted"];
  return { error: { name, message: `the cell ${cause}`, traceback: "" }, timed_out: timedOut };
}

/** @param {Fields} outcome */
function replyTo({ result, exceptionDetails }) {
  if (exceptionDetails) return { error: errorOf(valueOf(exceptionDetails.exception ?? result)) };
  const value = valueOf(result);
  const forms = formsOf(value);
  if (forms.length) addResult(value, forms);
  return value === undefined ? {} : { value: util.inspect(value) };
}

/**
 * The `vm` call stops code that never waits; the timer and the listener stop waiting for the rest.
 * @param {string} code @param {number} seconds @returns {Promise<Fields>}
 */
async function evaluate(code, seconds) {
  const timeout = Math.min(Math.ceil(seconds * 1000), LONGEST_TIMER) || undefined;
  const expression = `${redirectImports(code)}\n//# sourceURL=cell-${++cells}`;
  const request = { expression, replMode: true, awaitPromise: true, objectGroup: "cell" };
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  try {
    /** @type {Fields} */
    const outcome = await new Promise((resolve, reject) => {
      if (timeout) timer = setTimeout(() => resolve({ stopped: interruption(true) }), timeout);
      process.removeAllListeners("SIGINT");
      process.on("SIGINT", () => resolve({ stopped: interruption(false) }));
      const start = () =>
        session.post("Runtime.evaluate", request, (error, answer) =>
          error ? reject(error) : resolve({ ...answer }),
        );
      vm.runInNewContext("start()", { start }, { timeout, breakOnSigint: true });
    });
    return outcome.stopped ?? replyTo(outcome);
  } catch (/** @type {any} */ error) {
    if (error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return interruption(true);
    if (error?.code === "ERR_SCRIPT_EXECUTION_INTERRUPTED") return interruption(false);
    return { error: errorOf(error) };
  } finally {
    clearTimeout(timer);
    session.post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
  }
}

/** @param {string} file */
function takeCode(file) {
  try {
    const code = fs.readFileSync(file, "utf8");
    fs.unlinkSync(file);
    return code;
  } catch {
    return undefined;
  }
}

session.connect();
process.on("uncaughtException", (error) => console.error("Uncaught", error));
Object.assign(globalThis, {
  require: createRequire(`${process.cwd()}/`),
  $import: (/** @type {string} */ name, /** @type {any} */ options) => import(name, options),
  display: (/** @type {unknown[]} */ ...values) =>
    values.forEach((value) => addResult(value, formsOf(value))),
});

async function serve() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { mark, file, timeout } = JSON.parse(line);
    const code = takeCode(file);
    if (code === undefined) continue;
    results = [];
    images = Buffer.alloc(0);
    writeErrors(mark);
    writeOutput(mark);
    const reply = await evaluate(code, timeout);
    writeErrors(mark);
    writeOutput(`${mark}${JSON.stringify({ ...reply, results })}\n`);
    writeOutput(images);
    writeOutput(mark);
  }
}

serve();
