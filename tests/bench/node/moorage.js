import { Client } from "moorage";

import {
  agent,
  costSoFar,
  expect,
  repeat,
  repeated,
  reportEach,
  reportStart,
  run,
} from "./measure.js";

const given = process.env.SANDBOX;
const client = await Client.open();
const sandbox = await (given
  ? client.sandbox(given)
  : client.createSandbox({ mounts: [{ host: agent, path: "/opt/agent" }] }));

const openSession = () =>
  sandbox.createSession({ agentCommand: "exec /opt/agent" });

async function spawnAndWait(argv) {
  const spawned = await sandbox.spawn(argv);
  expect((await spawned.wait()).exitCode, 0);
}

async function burst(step, count) {
  const session = await openSession();
  const start = costSoFar();
  let seen = 0;
  for await (const event of await session.prompt(`${step} ${count}`)) {
    if (event.text) expect(parseInt(event.text), seen++);
    else if (event.toolCall) expect(parseInt(event.toolCall.id), seen++ >> 1);
  }
  reportEach(start, costSoFar(), seen);
}

const calls = {
  exec: async () => expect((await sandbox.exec(["true"])).exitCode, 0),
  write: () => sandbox.writeFile("small/0", "hello"),
  read: async () => expect((await sandbox.readFile("small/0")).data.length, 5),
  stat: async () => expect((await sandbox.stat("small/0")).size, 5),
  async list() {
    const files = [];
    for await (const file of sandbox.listFiles({ path: "small" }))
      files.push(file);
    expect(files.length, 10);
  },
  spawn: () => spawnAndWait(["true"]),
  async notice() {
    await spawnAndWait(["sh", "sleeper"]);
    const now = (performance.timeOrigin + performance.now()) / 1e3;
    return {
      seconds:
        now - Number(Buffer.from((await sandbox.readFile("ended")).data)),
    };
  },
  code: async () =>
    expect((await sandbox.runCode("python", "1 + 1")).value, "2"),
};

try {
  await run({
    ...repeated(calls),
    events: (count) => burst("burst", count),
    tools: (count) => burst("tools", count),
    async turn(count) {
      const session = await openSession();
      await repeat(count, async () => {
        const turn = await session.prompt("say hello");
        expect((await turn.result()).text, "hello");
      });
    },
    start: () => calls.exec().then(reportStart),
  });
} finally {
  if (!given) await sandbox.destroy();
  await client.close();
}
