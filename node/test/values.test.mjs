import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import * as moorage from "moorage";

import { collect, withClient, withSandbox, withSession } from "./support.mjs";

test("import and require share one instance", () => {
  const required = createRequire(import.meta.url)("moorage");
  assert.equal(required.version, createRequire(import.meta.url)("moorage/package.json").version);
  for (const name of Object.keys(required)) assert.equal(moorage[name], required[name], name);
});

test("a TypeError names the field as it was spelt, and never shows its value", async (t) => {
  const { client, sandbox } = await withSandbox(t);
  const cases = [
    [() => sandbox.exec(), /Sandbox.exec: argv must be an array/],
    [() => sandbox.exec(["ls", 1]), /argv\[1\] must be a string/],
    [() => sandbox.exec(["ls"], "src"), /options must be an object/],
    [() => sandbox.exec(["ls"], { inputFd: 1n }), /inputFd must be an integer/],
    [() => sandbox.exec(["ls"], { input_fd: 1 }), /input_fd is unknown \(known: .*inputFd/],
    [() => sandbox.exec(["ls"], { deadline: NaN }), /deadline must be a number/],
    [() => sandbox.exec(["ls"], { signal: {} }), /signal must be an AbortSignal/],
    [() => sandbox.exec(["ls"], { env: new Map() }), /env must be an object/],
    [
      () => client.createSandbox({ secrets: { A_KEY: "hunter2\0" } }),
      /^(?!.*hunter).*secrets.A_KEY/,
    ],
    [() => client.createSandbox({ mounts: [{ host: "/" }] }), /mounts\[0\].path must be/],
    [() => client.registerProvider("p", { create() {} }), /provider.destroy must be a function/],
    [() => moorage.Client.open({ storeDriver: 1 }), /storeDriver must be an object/],
    [async () => new moorage.Client(), /Client.open\(\)/],
  ];
  for (const [call, message] of cases) await assert.rejects(call, { name: "TypeError", message });
});

test("bytes are exact, and the keys of a map are left alone", async (t) => {
  const { sandbox } = await withSandbox(t);
  const input = new Uint8Array([1, 255, 0, 254, 2]).subarray(1, 4);
  const env = { snake_case: "a", camelCase: "b" };
  const argv = ["sh", "-c", "cat; printf $snake_case$camelCase >&2"];
  const { stdout, stderr, exitCode } = await sandbox.exec(argv, { input, env });
  assert.deepEqual([[...stdout], String(stderr), exitCode], [[255, 0, 254], "ab", 0]);
});

test("each code has its class", async (t) => {
  const { client } = await withClient(t);
  const error = await client.attach("nobody").catch((thrown) => thrown);
  assert.ok(error instanceof moorage.NotFoundError && error instanceof moorage.MoorageError);
  assert.match(error.stack, /^NotFoundError: .*nobody[^]*values\.test\.mjs/);
  assert.equal(JSON.parse(JSON.stringify(error)).code, "not_found");
});

test("events are typed, keep their message and serialize", async (t) => {
  const { session } = await withSession(t);
  const events = await collect(await session.prompt("think hm; tool ls; say hi"));
  assert.equal(events.map((event) => event.text).join(""), "hi");
  assert.equal(events.find((event) => event.type === "tool_call").toolCall.title, "ls");
  const said = events.find((event) => event.type === "text");
  assert.equal(said.message.params.update.sessionUpdate, "agent_message_chunk");
  assert.deepEqual(JSON.parse(JSON.stringify(said)), { ...said, time: said.time.toISOString() });
});

test("a failed turn's error can be thrown", async (t) => {
  const { session } = await withSession(t);
  const { error } = await (await session.prompt("stderr oops; crash 3")).result();
  assert.ok(error instanceof moorage.AgentError);
  assert.match(error.stderr, /oops/);
});

test("disposing of a handle closes it and nothing else", async (t) => {
  const { client, sandbox } = await withSandbox(t);
  await sandbox[Symbol.asyncDispose]();
  await sandbox.close();
  await assert.rejects(sandbox.describe(), moorage.ClosedError);
  assert.equal((await (await client.sandbox(sandbox.id)).describe()).status, "running");
});
