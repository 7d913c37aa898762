import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { CancelledError, Client, DeadlineError } from "moorage";

import { count, until, withSandbox, withSession } from "./support.mjs";

const TALKER = ["sh", "-c", "echo up; exec sleep 600"];
const never = () => new Promise(() => {});

test("a new client takes up a turn that waits", async (t) => {
  const { home, client: first, session: started } = await withSession(t);
  await started.prompt("say a; ask A", { turnId: "t1" });
  await first.close();

  const client = await Client.open({ home });
  const session = await client.attach("fix-42", { permissions: "allow" });
  assert.equal((await session.turn("t1").result()).text, "a[yes]");
  await client.close();
});

test("1,000 calls share one signal and take no threads", async (t) => {
  const { session } = await withSession(t);
  const turn = await session.prompt("hang");
  const controller = new AbortController();
  const { signal } = controller;
  const before = count("task");
  const started = new Set();
  const calls = Array.from({ length: 1000 }, (_, i) =>
    turn.result({ signal, onEvent: () => started.add(i) }).catch((error) => error),
  );
  await until(() => started.size === 1000);
  assert.ok(count("task") <= before + 8, "only the core's bounded pool may grow");
  assert.equal(getEventListeners(signal, "abort").length, 1);

  controller.abort("enough");
  for (const error of await Promise.all(calls)) {
    assert.ok(error instanceof CancelledError);
    assert.deepEqual([error.name, error.cause], ["AbortError", "enough"]);
  }
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

test("an aborted signal starts nothing", async (t) => {
  const { sandbox } = await withSandbox(t);
  await assert.rejects(
    sandbox.exec(["touch", "x"], { signal: AbortSignal.abort() }),
    CancelledError,
  );
  assert.equal((await sandbox.exec(["test", "-e", "x"])).exitCode, 1);
});

test("return() does not wait behind a pending next()", async (t) => {
  const { session } = await withSession(t);
  const events = session.events({ follow: true, after: (await session.describe()).lastSeq });
  const pending = events.next();
  await events.return();
  assert.equal((await pending).done, true);
});

test("a slow callback pauses the command", async (t) => {
  const { sandbox } = await withSandbox(t);
  const argv = ["sh", "-c", "head -c 50000000 /dev/zero; touch done"];
  let size = 0;
  await sandbox.exec(argv, {
    async onOutput({ data }) {
      if (size === 0) {
        await sleep(500);
        assert.equal((await sandbox.exec(["test", "-e", "done"])).exitCode, 1);
      }
      size += data.length;
    },
  });
  assert.equal(size, 50_000_000);
});

test("a callback that never settles outlasts no signal, deadline or close", async (t) => {
  const { client, sandbox } = await withSandbox(t);
  const controller = new AbortController();
  const run = (options) => sandbox.exec(TALKER, options);
  await assert.rejects(run({ deadline: 0.5, onOutput: never }), DeadlineError);
  await assert.rejects(
    run({
      signal: controller.signal,
      onOutput: () =>
        sleep(1)
          .then(() => controller.abort())
          .then(never),
    }),
    CancelledError,
  );
  await assert.rejects(run({ onOutput: () => client.close().then(never) }), {
    code: /closed|cancelled/,
  });
});

test("what a callback throws ends its call, and the request stays open", async (t) => {
  const { session } = await withSession(t);
  const turn = await session.prompt("ask A");
  const fail = () => Promise.reject(new RangeError("mine"));
  await assert.rejects(turn.result({ onEvent: fail }), RangeError);
  await assert.rejects(turn.result({ onRequest: fail }), RangeError);
  await assert.rejects(
    turn.result({ onRequest: () => "yes" }),
    /onRequest's result must be one of/,
  );
  const onRequest = async () => ((await turn.peek()).status === "waiting" ? "allow" : "deny");
  assert.equal((await turn.result({ onRequest })).text, "[yes]");
});

test("the event loop turns throughout 100,000 events", async (t) => {
  const { session } = await withSession(t);
  const turn = await session.prompt("burst 100000");
  await turn.result();
  let [texts, sinceTick, longest] = [0, 0, 0];
  let tick = setImmediate(function again() {
    sinceTick = 0;
    tick = setImmediate(again);
  });
  for await (const event of turn) {
    if (event.text) assert.equal(parseInt(event.text), texts++);
    longest = Math.max(longest, ++sinceTick);
  }
  clearImmediate(tick);
  assert.equal(texts, 100_000);
  assert.ok(longest < 3000, `${longest} events in one turn of the loop`);
});
