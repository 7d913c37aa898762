import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import * as tanstack from "@tanstack/ai-sandbox";
import { Client } from "moorage";
import { moorageSandbox } from "moorage/tanstack";
import { SCRATCH } from "./support.mjs";

async function providerFor(t, options) {
  const client = await Client.open();
  t.after(() => client.close());
  return moorageSandbox(client, options);
}

function repository() {
  const cwd = mkdtempSync(join(SCRATCH, "origin-"));
  const commit = "git -c user.name=A -c user.email=a@b.example commit -qm Add";
  execFileSync("sh", ["-c", `git init -qb main && echo a >a && git add . && ${commit}`], { cwd });
  return cwd;
}

// A local sandbox's workspace is not at the path that TanStack uses.
test("a workspace is booted, resumed, and restored once its sandbox is gone", async (t) => {
  const provider = await providerFor(t, { provider: "local" });
  const workspace = tanstack.defineWorkspace({
    source: tanstack.gitSource({ url: `file://${repository()}` }),
    secrets: tanstack.createSecrets({ TOKEN: "dummy-token" }),
    instructions: "Be brief.",
    setup: ["mkdir built && cd built", "echo ${#TOKEN} >length"],
  });
  const sandbox = tanstack.defineSandbox({ id: "boot", provider, workspace });
  const run = { threadId: "thread", runId: "run" };
  const first = await sandbox.ensure(run);
  assert.equal(await first.fs.read("/workspace/built/length"), "11\n");
  assert.equal(await first.fs.read("CLAUDE.md"), "Be brief.");
  assert.equal(await first.git.branch("/workspace"), "main");
  assert.equal(tanstack.resolveHarnessCwd(first), (await first.process.exec("pwd")).stdout.trim());

  const resumed = await sandbox.ensure(run);
  assert.equal(resumed.id, first.id);
  assert.equal((await resumed.process.exec("echo $TOKEN")).stdout, "dummy-token\n");
  await first.destroy();
  assert.equal(await provider.resume({ id: first.id }), null);
  const restored = await sandbox.ensure(run);
  assert.equal((await restored.process.exec("cat a; echo $TOKEN")).stdout, "a\ndummy-token\n");
  await assert.rejects(restored.git.clone({ url: "/missing", dir: "b" }), /does not exist/);
  await sandbox.destroy(run);
  await provider.destroy({ id: restored.id });
});

test("files, processes, ports and forks", async (t) => {
  const provider = await providerFor(t);
  const handle = await provider.create({ id: "parts" });
  const { fs, process } = handle;
  assert.equal((await provider.create({ id: "parts" })).id, handle.id);

  await fs.write("/workspace/a/b", new Uint8Array([255, 0]));
  await fs.rename("/workspace/a/b", "/workspace/c");
  assert.deepEqual([...(await fs.readBytes("c"))], [255, 0]);
  assert.deepEqual(await fs.list("/workspace"), [
    { name: "a", path: "/workspace/a", type: "dir" },
    { name: "c", path: "/workspace/c", type: "file" },
  ]);
  await fs.remove("a");
  await fs.remove("a");
  assert.equal(await fs.exists("a"), false);

  await handle.env.set({ WORD: "é" });
  const child = await process.spawn("cat; echo $WORD >&2; exit 3");
  await child.stdin.write("in");
  await child.stdin.end();
  const ending = [text(child.stdout), text(child.stderr), child.wait()];
  assert.deepEqual(await Promise.all(ending), ["in", "é\n", 3]);
  await child.kill();

  const stop = new AbortController();
  const sleeper = await process.spawn("sleep 600", { signal: stop.signal });
  stop.abort();
  assert.equal(await sleeper.wait(), 137);

  assert.match((await handle.ports.connect(3000)).url, /^http:\/\/127\.0\.0\.1:\d+$/);
  const fork = await handle.fork();
  assert.equal((await fork.process.exec("ls; echo $WORD")).stdout, "c\né\n");
});

test("lstat follows no link, and a kill takes a process's children", async (t) => {
  const { fs, process, capabilities } = await (await providerFor(t)).create({});
  await process.exec("umask 22; printf abc >file; mkdir folder; ln -s folder link");
  assert.deepEqual(await Promise.all(["file", "folder", "link", "none"].map(fs.lstat)), [
    { type: "file", mode: 0o100644, size: 3 },
    { type: "dir", mode: 0o40755 },
    { type: "symlink", mode: 0o120777 },
    undefined,
  ]);
  assert.equal(capabilities.killableProcesses, true);
  const child = await process.spawn("sleep 600 & echo $! >pid; wait");
  await process.exec("until [ -s pid ]; do sleep 0.02; done");
  await child.kill();
  await process.exec("while kill -0 $(cat pid); do sleep 0.02; done");
});

test("ports are as the provider has them", async (t) => {
  const asked = [];
  const sandbox = (id) => ({
    id,
    describe: async () => ({ workspace: "/workspace", status: "running" }),
    expose: async (...args) =>
      asked.push(args) && { url: "https://a.example", headers: { a: "b" } },
  });
  const real = await Client.open();
  t.after(() => real.close());
  const client = { providers: () => real.providers(), sandbox: async (id) => sandbox(id) };
  const provider = moorageSandbox(client, { publicPorts: true });
  const { ports, capabilities } = await provider.resume({ id: "runtime/a" });
  assert.deepEqual(await ports.connect(80), { url: "https://a.example", headers: { a: "b" } });
  assert.deepEqual([asked, capabilities.ports], [[[80, { isPublic: true }]], true]);
  assert.equal((await provider.resume({ id: "ssh/a" })).capabilities.ports, false);
  assert.equal(provider.capabilities().ports, false);
});
