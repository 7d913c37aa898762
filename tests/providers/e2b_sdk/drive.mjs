// Has E2B's own SDK use every route of the stand-in. The argument is the id of a sandbox that
// Moorage made there.
import assert from "node:assert/strict";
import process from "node:process";

import { ALL_TRAFFIC, CommandExitError, Sandbox, SandboxNotFoundError } from "e2b";

assert.match(process.env.E2B_API_URL, /^http:\/\/127\.0\.0\.1:/);

async function list(metadata) {
  const found = [];
  for (const pages = Sandbox.list({ query: { metadata } }); pages.hasNext; ) {
    found.push(...(await pages.nextItems()));
  }
  return found;
}

const [ours] = await list({ "moorage-id": process.argv[2] });
const shared = await Sandbox.connect(ours.sandboxId);
assert.equal((await shared.commands.run("cat note")).stdout, "from Moorage\n");
await shared.files.write("/home/user/reply", "from the SDK");

const metadata = { "a key": "a&b=c" };
const sandbox = await Sandbox.create({ metadata, network: { allowPublicTraffic: false } });
assert.ok(sandbox.trafficAccessToken);
assert.equal(sandbox.getHost(3000), `3000-${sandbox.sandboxId}.e2b.app`);

const ran = await sandbox.commands.run("echo $A; pwd >&2", { envs: { A: "é" }, cwd: "/tmp" });
assert.deepEqual([ran.exitCode, ran.stdout, ran.stderr], [0, "é\n", "/tmp\n"]);
await assert.rejects(
  sandbox.commands.run("touch /tmp/mark; exit 3"),
  (error) => error instanceof CommandExitError && error.exitCode === 3,
);

await sandbox.setTimeout(1_000_000);
assert.ok((await sandbox.getInfo()).endAt > Date.now() + 600_000);
await sandbox.updateNetwork({ allowOut: ["a.example"], denyOut: [ALL_TRAFFIC] });
assert.deepEqual((await sandbox.getInfo()).network.allowOut, ["a.example"]);

assert.equal(await sandbox.pause(), true);
assert.equal(await sandbox.pause(), false);
assert.equal((await sandbox.getInfo()).state, "paused");
await sandbox.connect();

const { snapshotId } = await sandbox.createSnapshot({ name: "of-the-sdk" });
const copies = [await Sandbox.create(snapshotId, { metadata }), await Sandbox.create({ metadata })];
await copies[0].commands.run("test -e /tmp/mark");
assert.equal((await list(metadata)).length, 3);

for (const each of [sandbox, ...copies]) await each.kill();
assert.equal(await Sandbox.deleteSnapshot(snapshotId), true);
assert.equal(await Sandbox.kill(sandbox.sandboxId), false);
await assert.rejects(sandbox.getInfo(), SandboxNotFoundError);
