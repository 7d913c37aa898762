// sandbox-agent's SDK, with its real server on the loopback interface.
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { SandboxAgent } from "sandbox-agent";
import { local } from "sandbox-agent/local";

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

const QUIET_MS = 1000;

// It knows agents by a fixed list of names, so ours takes the place of one.
const agents = `${process.env.HOME}/.local/share/sandbox-agent/bin/agent_processes`;
let server;

async function start(persist) {
  const binaryPath = new URL("sandbox-agent-server", import.meta.url).pathname;
  server = await SandboxAgent.start({
    sandbox: local({ binaryPath, log: "silent" }),
    persist,
  });
}

async function openSession(journalMode, onText) {
  const { sqliteDriver } = await import("./sqlite-driver.js");
  fs.mkdirSync(agents, { recursive: true });
  fs.symlinkSync(agent, `${agents}/pi-acp`);
  await start(sqliteDriver("store.db", journalMode));
  const session = await server.createSession({
    agent: "pi",
    cwd: process.cwd(),
  });
  session.onEvent(
    ({ payload }) => payload.params?.update?.content?.text && onText(),
  );
  return (text) => session.prompt([{ type: "text", text }]);
}

const small = `${process.cwd()}/small`;

function startWithFiles() {
  fs.mkdirSync(small);
  for (let name = 0; name < 10; name++)
    fs.writeFileSync(`${small}/${name}`, "hello");
  return start();
}

const calls = {
  exec: async () =>
    expect((await server.runProcess({ command: "true" })).exitCode, 0),
  write: () => server.writeFsFile({ path: `${small}/0` }, "hello"),
  stat: async () =>
    expect((await server.statFs({ path: `${small}/0` })).size, 5),
  list: async () =>
    expect((await server.listFsEntries({ path: small })).length, 10),
};

await run({
  // Its prompt ends before its events do, and some never come. So the clock stops at the last.
  async events(count, journalMode) {
    let seen = 0;
    let end;
    const prompt = await openSession(journalMode, () => {
      seen++;
      end = costSoFar();
    });
    const begin = costSoFar();
    await prompt(`burst ${count}`);
    for (
      let before = -1;
      seen < count && (seen > before || !seen);
      await sleep(QUIET_MS)
    ) {
      before = seen;
    }
    reportEach(begin, end, seen);
  },
  async turn(count, journalMode) {
    let arrived;
    const prompt = await openSession(journalMode, () => arrived());
    await repeat(count, () =>
      Promise.all([
        new Promise((resolve) => (arrived = resolve)),
        prompt("say hello"),
      ]),
    );
  },
  ...repeated(calls, startWithFiles),
  start: () => start().then(calls.exec).then(reportStart),
});
process.exit(); // which ends the server
