// A store that keeps everything in maps. Any method may be async. Run it to check it:
//
//     node store.mjs
import { fileURLToPath } from "node:url";
import { Client, ConflictError } from "moorage";

/** @import { Commit, LogEntry, LogQuery, Record, RecordKey, RecordQuery, StoreDriver } from "moorage" */

/** Ids sort by their UTF-8 bytes, which `<` does not. @param {string} a @param {string} b */
const compare = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));

/** @implements {StoreDriver} */
export class MapStore {
  /** @type {Map<string, Map<string, Record & { id: string }>>} By kind, then by id. */
  #records = new Map();
  /** @type {Map<string, LogEntry[]>} */
  #logs = new Map();

  /** @param {Commit} commit */
  commit({ writes, log, entries, dropLog }) {
    for (const write of writes) {
      if (this.get(write).version !== write.expected) {
        throw new ConflictError(`the ${write.kind} ${write.id} has changed`);
      }
    }
    for (const { kind, id, version, data } of writes) {
      const records = this.#records.get(kind) ?? new Map();
      if (version === 0) records.delete(id);
      else this.#records.set(kind, records.set(id, { id, version, data }));
    }
    if (log === null) return;
    const stored = this.#logs.get(log) ?? [];
    for (const entry of entries) stored.push(entry);
    if (dropLog) this.#logs.delete(log);
    else this.#logs.set(log, stored);
  }

  /** @param {LogQuery} query */
  read({ log, after, limit }) {
    return { entries: this.#logs.get(log)?.slice(after, limit ? after + limit : undefined) };
  }

  /** @param {RecordKey} key */
  get({ kind, id }) {
    return this.#records.get(kind)?.get(id) ?? { id, version: 0 };
  }

  /** @param {RecordQuery} query */
  list({ kind, after, limit }) {
    const records = [...(this.#records.get(kind)?.values() ?? [])]
      .filter(({ id }) => compare(id, after) > 0)
      .sort((a, b) => compare(a.id, b.id));
    return { records: records.slice(0, limit || undefined) };
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const client = await Client.open({ storeDriver: new MapStore() });
  for await (const { ok, name, detail } of client.checkStore()) {
    console.log(ok ? "ok    " : "FAILED", name, detail);
    if (!ok) process.exitCode = 1;
  }
  await client.close();
}
