// Has an agent fix the failing test in a copy of this folder, and prints the patch. Kill it at any
// moment and run it again: the key and the two ids lead back to the same sandbox, session and turn.
//
//     node fix.mjs [COMMAND OF AN ACP AGENT] >fix.patch
import { Client } from "moorage";

const agentCommand = process.argv[2];
const client = await Client.open();
const sandbox = await client.createSandbox({ key: "fix", copy: "." });
const session = await sandbox.createSession({ id: "fix", agentCommand, permissions: "allow" });
const turn = await session.prompt("Fix the failing test", { turnId: "t1" });
for await (const event of turn) process.stderr.write(event.text);

const { error } = await turn.result();
if (error) throw error;
process.stdout.write((await sandbox.diff()).patch);
await client.close();
