// The JavaScript adapter. test_openai_agents.py runs this in a project that has the SDK.
import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { test } from "node:test";

import { Agent, run } from "@openai/agents-core";
import * as sdk from "@openai/agents-core/sandbox";
import { Client } from "moorage";
import { MoorageSandboxClient, functionTools } from "moorage/openai-agents";

import { work } from "./agent.mjs";
import { FolderProvider } from "./provider.mjs";
import { SECRET, call, coder, outputs, patch, runOptions, scripted, shell } from "./support.mjs";

const file = (content, more) => ({ type: "file", content, ...more });
const sh = async (session, cmd) => (await session.exec({ cmd })).output;

async function started(t, manifest, options) {
  const session = await new MoorageSandboxClient(options).create({ manifest });
  t.after(() => session.close());
  return session;
}

function newFolder() {
  const folder = fs.mkdtempSync(`${tmpdir()}/checks-`);
  fs.chmodSync(folder, 0o755);
  return folder;
}

/** The options for a provider that can only run commands. */
async function onFolders() {
  const client = await Client.open({ store: "memory:" });
  await client.registerProvider("folders", new FolderProvider(newFolder()));
  return { client, create: { provider: "folders" } };
}

for (const provider of ["bubblewrap", "local"]) {
  test(`an agent edits, converses and resumes in a new process, on ${provider}`, async () => {
    const cmd = "test -t 0 && read name && echo Hello $name";
    const model = scripted(
      patch({ type: "update_file", path: "/workspace/a.txt", diff: "@@\n-one\n+two\n" }),
      call("exec_command", { cmd, tty: true, yield_time_ms: 250 }),
      call("deploy"),
    );
    const input = (await run(coder(model), "Go.", runOptions(provider))).state.toString();
    const said = JSON.parse(execFileSync(process.execPath, ["resume.mjs", provider], { input }));
    assert.ok(!input.includes(SECRET));
    assert.match(said.at(-2), /exited with code 0.*Hello Ada/s);
    assert.match(said.at(-1), /two\nplain 20 21\n$/);
  });

  test(`a paused sandbox is woken, and one that is gone is made again, on ${provider}`, async () => {
    const client = new MoorageSandboxClient({ create: { provider }, pauseOnExit: true });
    const environment = { TOKEN: { value: SECRET, ephemeral: true } };
    const first = await client.create({ manifest: { entries: { a: file("first") }, environment } });
    await sh(first, "printf second >a");
    await first.close();
    assert.equal((await first.sandbox.describe()).status, "paused");

    const saved = JSON.stringify(await client.serializeSessionState(first.state));
    assert.ok(!saved.includes(SECRET));
    for (const expected of ["second20\n", "first0\n"]) {
      const session = await client.resume(await client.deserializeSessionState(JSON.parse(saved)));
      assert.equal(await sh(session, "cat a; echo ${#TOKEN}"), expected);
      await client.delete(session.state);
      assert.equal(await session.running(), false);
    }
  });
}

test("commands yield, and their output is bounded", async (t) => {
  const session = await started(t);
  const flood = { cmd: "seq 200000", yieldTimeMs: 30_000, maxOutputTokens: 10 };
  const bounded = /token count: \d{6}\nOutput:\n1\n.{9,40}bytes left out.{9,40}\n200000\n$/s;
  assert.match(await session.execCommand(flood), bounded);

  const waiting = await session.execCommand({ cmd: "sleep 600", yieldTimeMs: 0 });
  const input = { sessionId: Number(/session ID (\d+)/.exec(waiting)[1]), chars: "x" };
  await assert.rejects(session.writeStdin(input), /no stdin/);
  await session.shutdown();
  await assert.rejects(session.writeStdin(input), sdk.SandboxPtySessionNotFoundError);
  assert.equal((await session.exec({ cmd: "sleep 600", yieldTimeMs: 100 })).exitCode, null);
});

test("a patch creates, moves and deletes files, and damages none", async (t) => {
  const entries = { run: file("a\n", { permissions: 0o750 }), bin: file(Buffer.of(97, 10, 255)) };
  const session = await started(t, { entries });
  const editor = session.createEditor();
  const diff = "@@\n-a\n+b\n";
  await editor.createFile({ path: "d/new", diff: "+text\n" });
  await assert.rejects(editor.createFile({ path: "d/new", diff: "+x\n" }), /already exists/);
  await editor.updateFile({ path: "run", moveTo: "d/run", diff });
  await assert.rejects(editor.updateFile({ path: "bin", diff }), /not valid/);
  await editor.deleteFile({ path: "bin" });
  assert.deepEqual(await session.listDir({ path: "." }), [{ name: "d", path: "d", type: "dir" }]);
  assert.match(await sh(session, "stat -c %a d/run; cat d/run d/new"), /^750\nb\ntext/);
});

test("paths stay in the workspace and its grants", async (t) => {
  const hostPath = newFolder();
  fs.writeFileSync(`${hostPath}/fact`, "granted");
  const grant = { path: "/data", hostPath, readOnly: true };
  const session = await started(t, { extraPathGrants: [grant] });
  const editor = session.createEditor();
  const outside = sdk.SandboxPathResolutionError;
  await sh(session, "echo x >/tmp/x; ln -s /tmp out; ln -s /tmp/new broken; ln -s /data in");
  assert.equal(String(await session.readFile({ path: "in/fact", maxBytes: 5 })), "grant");
  for (const path of ["../tmp/x", "/tmp/x", "out/x"]) {
    await assert.rejects(session.readFile({ path }), outside);
  }
  for (const path of ["broken", "out/a/b", "in/new"]) {
    await assert.rejects(editor.createFile({ path, diff: "+x\n" }), outside);
  }
  await assert.rejects(session.execCommand({ cmd: "ls", workdir: "out" }), outside);
  await assert.rejects(session.readFile({ path: "no" }), sdk.SandboxWorkspaceReadNotFoundError);
  await editor.deleteFile({ path: "out" });
  assert.equal(await sh(session, "ls /tmp ."), ".:\nbroken\nin\n\n/tmp:\nx\n");
});

test("a manifest is applied, and an image is shown", async (t) => {
  fs.mkdirSync("art");
  fs.writeFileSync("art/a.png", Buffer.from("89504e470d0a1a0a00000000", "hex"));
  execSync("git init -q && git add . && git -c user.name=A -c user.email=a@b commit -qm 1", {
    cwd: "art",
  });
  const entries = {
    art: { type: "local_dir", src: "art" },
    d: { type: "dir", children: { b: { type: "local_file", src: "art/a.png" } } },
    repo: { type: "git_repo", repo: "file:///workspace/art" },
  };
  const session = await started(t, { entries });
  assert.equal(await sh(session, "cmp art/a.png d/b && cmp d/b repo/a.png && echo same"), "same\n");
  assert.equal((await session.viewImage({ path: "d/b" })).image.mediaType, "image/png");
  assert.equal(await session.directoryExists("d/b"), false);

  await session.materializeEntry({ path: "/workspace/later", entry: file("x") });
  assert.ok((await session.pathExists("later")) && session.state.manifest.entries.later);
  const entry = { type: "local_dir", src: newFolder() };
  await assert.rejects(session.materializeEntry({ path: "x", entry }), /outside the current/);
});

const skip = !process.env.OWN_ACCOUNTS && "adding accounts takes root";
test("users, groups and runAs", { skip }, async (t) => {
  const manifest = {
    users: ["bob"],
    groups: [{ name: "team", users: ["ada"] }],
    entries: { shared: { type: "dir", group: { name: "team" }, permissions: 0o770 } },
    environment: { PLAIN: "plain" },
  };
  const session = await started(t, manifest, await onFolders());
  const model = scripted(
    patch({ type: "create_file", path: "shared/a", diff: "+text\n" }),
    shell("id -Gn; stat -c %U shared/a; echo $PLAIN $USER ${HOME##*/}"),
  );
  const agent = new sdk.SandboxAgent({ name: "Ada", model, runAs: "ada" });
  const said = outputs(await run(agent, "Go.", { sandbox: { session } }));
  assert.match(said[1], /ada team\nada\nplain ada ada\n$/);
  await assert.rejects(session.readFile({ path: "shared/a", runAs: "bob" }), /Permission denied/);
});

test("a port may be public, and has its provider's headers", async (t) => {
  const session = await started(t, {}, { exposedPorts: [8000], publicPorts: true });
  const expose = session.sandbox.expose.bind(session.sandbox);
  Object.defineProperty(session.sandbox, "expose", {
    value: async (...args) => ({ ...(await expose(...args)), headers: { token: "hush" } }),
  });
  assert.deepEqual((await session.resolveExposedPort(8000)).headers, { token: "hush" });
  assert.ok(!JSON.stringify(session.state.exposedPorts).includes("hush"));
  assert.equal((await Array.fromAsync(session.sandbox.ports()))[0].isPublic, true);
});

test("an exposed port reaches a server", async (t) => {
  const session = await started(t, {}, { exposedPorts: [8000] });
  const cmd = "echo hi >a; /usr/bin/python3 -um http.server -b 127.0.0.1 8000 >log";
  await session.execCommand({ cmd, yieldTimeMs: 0 });
  await sh(session, "until grep -q Serving log; do sleep 0.1; done");
  const url = sdk.urlForExposedPort(await session.resolveExposedPort(8000), "http");
  assert.equal(await (await fetch(`${url}a`)).text(), "hi\n");
  await assert.rejects(session.resolveExposedPort(8001), sdk.SandboxExposedPortUnavailableError);
});

test("a workspace moves to another provider", async (t) => {
  const entries = { token: file("x", { ephemeral: true }) };
  const first = await started(t, { root: "/tmp/app", entries });
  await sh(first, "mkdir d; echo echo ran >d/token; chmod 750 d/token; ln -s d/token l");
  const archive = await first.persistWorkspace();
  const second = await started(t, {}, { create: { provider: "local" } });
  for (const archiveLimits of [{ maxMembers: 1 }, { maxInputBytes: 1 }]) {
    const refused = second.hydrateWorkspace(archive, { archiveLimits });
    await assert.rejects(refused, sdk.SandboxArchiveError);
  }
  await second.hydrateWorkspace(archive);
  assert.equal(await sh(second, "ls; ./l; stat -Lc %a l"), "d\nl\nran\n750\n");
});

test("what a provider cannot do is the SDK's error", async () => {
  const folders = await onFolders();
  const withUser = { manifest: { users: ["no-such-user"] } };
  for (const [words, args, options] of [
    ["pause: the provider", {}, { ...folders, pauseOnExit: true }],
    ["ports: the provider", { options: { exposedPorts: [80] } }, folders],
    ["image", {}, { create: { provider: "local", image: "debian" } }],
    ["Read-only", { manifest: { root: "/usr/app" } }],
    ["neither root nor", withUser],
    ["the host's", withUser, { create: { provider: "local" } }],
    ["s3_mount", { manifest: { entries: { a: { type: "s3_mount", bucket: "b" } } } }],
    ["snapshot", { snapshot: { type: "local" } }],
  ]) {
    await assert.rejects(
      new MoorageSandboxClient(options).create(args),
      (error) =>
        error instanceof sdk.SandboxUnsupportedFeatureError && error.message.includes(words),
    );
  }
  assert.deepEqual(await Array.fromAsync(folders.client.sandboxes()), []);
});

test("function tools", async (t) => {
  const { sandbox } = await started(t);
  const model = scripted(
    call("write_file", { path: "a", content: "text" }),
    call("run_command", { command: "cp a b" }),
    call("list_files"),
    call("read_file", { path: "b" }),
    call("read_file", { path: "missing" }),
  );
  const agent = new Agent({ name: "Plain", model, tools: await functionTools(sandbox) });
  const [listing, text, missing] = outputs(await run(agent, "Go.")).slice(2);
  assert.match(listing, /^a\b.*^b\b/ms);
  assert.match(text, /text/);
  assert.match(missing, /No such file/);
});

test("the example", async () => {
  process.chdir(newFolder());
  fs.writeFileSync("notes", "copied in");
  const model = scripted(shell("cat notes"));
  assert.equal(await work("Read the notes.", model), "done");
  assert.match(JSON.stringify(model.calls.at(-1).request.input), /copied in/);
});
