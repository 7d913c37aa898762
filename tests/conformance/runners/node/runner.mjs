// Makes the calls that the conformance driver sends. ../../README.md gives the protocol.
import { writeFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, MoorageError } from "moorage";

import { FolderProvider } from "../../../../examples/node/provider.mjs";
import { MapStore } from "../../../../examples/node/store.mjs";

class Echo {
  call(request) {
    if ("fail" in request.arguments) throw new Error("told to fail");
    return { text: JSON.stringify(request.arguments) };
  }
}

class OutageNoter {
  constructor(folder) {
    this.restart = (outage) => writeFile(`${folder}/restarted`, outage.url);
  }
}

const PLUGINS = {
  Provider: FolderProvider,
  StoreDriver: MapStore,
  Tool: Echo,
  RestartHook: OutageNoter,
};
const handles = new Map();
const controllers = new Map();

const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

function markBytes(key, value) {
  const given = this[key];
  return Buffer.isBuffer(given) ? { $: "bytes", value: given.toString("hex") } : value;
}

function send(message) {
  process.stdout.write(`${JSON.stringify(message, markBytes)}\n`);
}

async function report({ id, delay }, message) {
  send({ id, ...message });
  if (delay) await sleep(delay * 1000);
}

function members(request, object) {
  return Object.fromEntries(Object.entries(object).map(([k, v]) => [camel(k), make(request, v)]));
}

function make(request, given) {
  if (Array.isArray(given)) return given.map((item) => make(request, item));
  switch (given?.$) {
    case undefined:
      return given;
    case "bytes":
      return Uint8Array.from(Buffer.from(given.value, "hex"));
    case "time":
      return new Date(given.value);
    case "struct":
      return members(request, given.value);
    case "plugin":
      return new PLUGINS[given.type](given.value);
    case "callback":
      return async (value) => {
        await report(request, { callback: given.name, value });
        return make(request, given.value);
      };
    default:
      return given.value;
  }
}

async function perform(request) {
  const { id, on, method, gives, deadline, cancellable, take } = request;
  const options = members(request, request.options);
  if (deadline !== undefined) options.deadline = deadline;
  if (cancellable) options.signal = controllers.set(id, new AbortController()).get(id).signal;

  const receiver = on === undefined ? Client : handles.get(on);
  const outcome = await receiver[camel(method)](...make(request, request.arguments), options);
  if (gives === "handle") handles.set(id, outcome);
  if (gives !== "items") return gives === "nothing" ? null : outcome;
  let count = 0;
  for await (const item of outcome) {
    await report(request, { item });
    if (++count === take) break;
  }
  return null;
}

function describe(error) {
  if (error instanceof MoorageError) return { error };
  if (error.code === "invalid") return { error: { code: error.code, message: error.message } };
  return { broken: error.stack };
}

for await (const line of createInterface({ input: process.stdin })) {
  const { cancel, ...request } = JSON.parse(line);
  if (cancel !== undefined) {
    controllers.get(cancel).abort();
    continue;
  }
  perform(request).then(
    (result) => send({ id: request.id, result }),
    (error) => send({ id: request.id, ...describe(error) }),
  );
}
process.exit();
