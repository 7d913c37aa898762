import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { Client } from "moorage";

import { ROOT, count, script, until, withClient, withSession } from "./support.mjs";

async function startWorker(workerData, body) {
  const source = `
    const { parentPort, workerData } = require("node:worker_threads");
    const { Client } = require(${JSON.stringify(ROOT)});
    Client.open({ home: workerData.home }).then(async (client) => { ${body} });`;
  const worker = new Worker(source, { eval: true, workerData });
  await once(worker, "message");
  return worker;
}

test("an idle process exits with a client, a plug-in and an iterator open", async (t) => {
  const { home } = await withSession(t);
  const output = await script(
    home,
    `const client = await Client.open();
     await client.registerProvider("idle", { create() {}, destroy() {}, run() {} });
     const session = await client.attach("fix-42");
     await session.prompt("hang");
     console.log((await session.events({ follow: true }).next()).value.seq);`,
  );
  assert.equal(output, "1\n");
});

test("closing, or failing to open, leaves no thread or descriptor", async (t) => {
  const { home } = await withClient(t);
  const cycle = async () => {
    await (await Client.open({ home, store: "memory:" })).close();
    await assert.rejects(Client.open({ home, store: "nonsense:" }), /nonsense|store/);
  };
  await cycle();
  const [threads, descriptors] = [count("task"), count("fd")];
  for (let i = 0; i < 20; i++) await cycle();
  await until(() => count("task") <= threads && count("fd") <= descriptors);
});

test("Workers can be terminated while busy, and the turn goes on", async (t) => {
  const { home, session } = await withSession(t);
  const turn = await session.prompt("burst 5000; ask A", { turnId: "t1" });
  for (let i = 0; i < 5; i++) {
    const worker = await startWorker(
      { home },
      `const session = await client.attach("fix-42");
       const sandbox = await client.sandbox((await session.describe()).sandbox);
       sandbox.exec(["yes"], { onOutput() {} });
       for await (const event of session.turn("t1")) parentPort.postMessage(event.seq);`,
    );
    await worker.terminate();
  }
  assert.match((await turn.result({ onRequest: () => "allow" })).text, /4999 .*\[yes\]$/);
});

test("a Worker can be terminated inside its plug-in", async (t) => {
  const { home } = await withClient(t);
  const worker = await startWorker(
    { home },
    `const stall = () => new Promise(() => parentPort.postMessage("called"));
     await client.registerProvider("slow", { create: stall, destroy: stall, run: stall });
     await client.createSandbox({ provider: "slow" });`,
  );
  assert.equal(await worker.terminate(), 1);
});

test("the system's libraries bind to none of Node's TLS, HTTP/2 or zlib", async (t) => {
  const { home } = await withClient(t);
  const log = await script(
    home,
    `import { readFileSync } from "node:fs";
     const lines = readFileSync(process.env.LD_DEBUG_OUTPUT + "." + process.pid, "utf8").split("\\n");
     console.log(lines.filter((line) => /file .*lib(curl|ssl|archive)\\.so.*\`(SSL_|nghttp2_|inflate)/.test(line)).join("\\n"));`,
    { LD_DEBUG: "bindings", LD_DEBUG_OUTPUT: `${home}/bindings` },
  );
  assert.match(log, /libcurl/);
  assert.doesNotMatch(log, / to \S*node \[/);
});

test("an iterator that is dropped in mid-stream gives up its call", async (t) => {
  const { home, session } = await withSession(t);
  await (await session.prompt("burst 20000")).result();
  const output = await script(
    home,
    `import v8 from "node:v8";
     import vm from "node:vm";
     import { setTimeout } from "node:timers/promises";
     v8.setFlagsFromString("--expose-gc");
     const gc = vm.runInNewContext("gc");
     const session = await (await Client.open()).attach("fix-42");
     const grow = async (times) => {
       for (let i = 0; i < times; i++) {
         await session.events().next();
         gc();
         await setTimeout(1);
       }
       return process.memoryUsage.rss();
     };
     const before = await grow(20);
     console.log(Math.round(((await grow(100)) - before) / 2 ** 20));`,
  );
  assert.ok(Number(output) < 60, `it grew by ${output} MiB`);
});
