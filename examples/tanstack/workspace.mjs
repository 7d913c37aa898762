// Has TanStack AI boot a copy of this folder in a Moorage sandbox, and runs a command in it.
//
//     node workspace.mjs
import { defineSandbox, defineWorkspace, localSource } from "@tanstack/ai-sandbox";
import { Client } from "moorage";
import { moorageSandbox } from "moorage/tanstack";

const client = await Client.open();
const sandbox = defineSandbox({
  id: "project",
  provider: moorageSandbox(client),
  workspace: defineWorkspace({ source: localSource("."), setup: ["echo ready >state"] }),
});

const run = { threadId: "thread-1", runId: "run-1" };
const handle = await sandbox.ensure(run);
console.log((await handle.process.exec("cat state")).stdout);
await sandbox.destroy(run);
await client.close();
