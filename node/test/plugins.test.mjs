import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as later } from "node:timers/promises";
import { DeniedError, PluginError } from "moorage";

import { MapStore } from "../../examples/node/store.mjs";
import { node, withClient, withSandbox, withSession } from "./support.mjs";

for (const example of ["provider", "store"]) {
  test(`the example ${example} passes its checks`, async (t) => {
    const { home } = await withClient(t);
    const { stdout } = await node(home, [`examples/node/${example}.mjs`]);
    assert.match(stdout, /^ok/);
  });
}

test("a provider may call back into its own client", async (t) => {
  const { client, sandbox: inner } = await withSandbox(t);
  const { workspace } = await inner.describe();
  await client.registerProvider("nested", {
    create: () => ({ workspace, home: workspace, state: workspace }),
    destroy() {},
    async run({ argv, input }) {
      const { exitCode, stdout, stderr } = await inner.exec(argv, { input });
      return { exitCode, stdout, stderr };
    },
  });
  const outer = await client.createSandbox({ provider: "nested" });
  assert.equal(String((await outer.exec(["cat"], { input: "through" })).stdout), "through");
});

test("a store's methods may be async", async (t) => {
  const store = new MapStore();
  const delayed = (name) => [name, (argument) => later().then(() => store[name](argument))];
  const storeDriver = Object.fromEntries(["commit", "read", "get", "list"].map(delayed));
  const { session } = await withSession(t, { storeDriver });
  assert.equal((await (await session.prompt("say a; say b")).result()).text, "ab");
});

test("a plug-in's failures reach the caller", async (t) => {
  const { client } = await withClient(t);
  const cases = [
    [() => Promise.reject(new DeniedError("no key")), DeniedError, /no key/],
    [() => JSON.parse("{"), PluginError, /create failed: SyntaxError/],
    [() => ({ workspace: 1 }), PluginError, /create's result.workspace must be a string/],
  ];
  for (const [i, [create, type, message]] of cases.entries()) {
    await client.registerProvider(`p${i}`, { create, destroy() {}, run() {} });
    await assert.rejects(client.createSandbox({ provider: `p${i}` }), { name: type.name, message });
  }
});
