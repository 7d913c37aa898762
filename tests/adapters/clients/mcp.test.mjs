import assert from "node:assert/strict";
import { test } from "node:test";
import { Client as Stateless } from "@modelcontextprotocol/client";
import { StdioClientTransport as StatelessTransport } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { MOORAGE, until } from "./support.mjs";

const INFO = { name: "test", version: "1" };
const SERVER = { command: MOORAGE, args: ["mcp", "--max-output", "1000"], env: process.env };

async function useTools(client) {
  const call = (name, args) => client.callTool({ name, arguments: args });
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.map((tool) => [tool.name, tool.annotations.readOnlyHint]),
    [
      ["run_command", false],
      ["read_file", true],
      ["write_file", false],
      ["list_files", true],
    ],
  );
  await call("write_file", { path: "a", content: "é\n" });
  assert.equal((await call("read_file", { path: "a" })).content[0].text, "é\n");
  assert.equal((await call("list_files", {})).content[0].text, "a (3 bytes)\n");
  assert.equal((await call("read_file", { path: "b" })).isError, true);
  assert.ok((await call("run_command", { command: "seq 99999" })).content[0].text.length < 1100);
  await assert.rejects(call("fly", {}), { code: -32602 });

  // Each waits for the other, so neither ends unless they run at once.
  const meet = (mine, other) =>
    call("run_command", { command: `touch ${mine}; until [ -e ${other} ]; do sleep .02; done` });
  for (const result of await Promise.all([meet("x", "y"), meet("y", "x")])) {
    assert.equal(result.isError, false);
  }
}

test("a client of 2025-11-25", async (t) => {
  const client = new Client(INFO);
  t.after(() => client.close());
  await client.connect(new StdioClientTransport(SERVER));
  await client.ping();
  await useTools(client);

  const run = (command, options) =>
    client.callTool({ name: "run_command", arguments: { command } }, undefined, options);
  const stop = new AbortController();
  const sleeping = run("echo $$ >pid; exec sleep 600", { signal: stop.signal });
  await until(async () => !(await run("test -s pid")).isError);
  stop.abort();
  await assert.rejects(sleeping);
  await until(async () => (await run("kill -0 $(cat pid)")).isError);
});

test("a client of 2026-07-28", async (t) => {
  const client = new Stateless(INFO, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  t.after(() => client.close());
  await client.connect(new StatelessTransport(SERVER));
  await useTools(client);
});
