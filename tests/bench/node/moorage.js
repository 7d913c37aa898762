import { Client } from "moorage";

import { agent, costSoFar, expect, repeat, reportEach, reportStart, run } from "./measure.js";

const client = await Client.open();
let sandbox;

async function openSession() {
  sandbox = await client.createSandbox({ mounts: [{ host: agent, path: "/agent" }] });
  return sandbox.createSession({ agentCommand: "exec /agent" });
}

async function execTrue() {
  sandbox ??= await client.createSandbox();
  expect((await sandbox.exec(["true"])).exitCode, 0);
}

try {
  await run({
    async events(count) {
      const session = await openSession();
      const start = costSoFar();
      let seen = 0;
      for await (const event of await session.prompt(`burst ${count}`)) {
        if (event.text) expect(parseInt(event.text), seen++);
      }
      reportEach(start, costSoFar(), seen);
    },
    async turn(count) {
      const session = await openSession();
      await repeat(count, async () => {
        const turn = await session.prompt("say hello");
        expect((await turn.result()).text, "hello");
      });
    },
    exec: (count) => repeat(count, execTrue),
    start: () => execTrue().then(reportStart),
  });
} finally {
  await sandbox?.destroy();
  await client.close();
}
