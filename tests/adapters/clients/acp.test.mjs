import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { test } from "node:test";
import * as acp from "@agentclientprotocol/sdk";
import { AGENT, MOORAGE, SCRATCH, until } from "./support.mjs";

const ARGS = ["--mount", `${AGENT}:/opt/agent`, "--agent-command", "/opt/agent --modes --resume"];
const YES = { outcome: { outcome: "selected", optionId: "yes" } };

async function openEditor(t, cwd = mkdtempSync(join(SCRATCH, "project-"))) {
  const child = spawn(MOORAGE, ["acp", ...ARGS], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const [updates, requests] = [[], []];
  const hold = ({ params, signal }) =>
    new Promise((answer) => requests.push({ params, signal, answer }));
  const { agent } = acp
    .client({ name: "editor" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", hold)
    .onRequest("elicitation/create", hold)
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  const kill = () => (child.kill("SIGKILL"), exited);
  t.after(kill);
  const clientCapabilities = { elicitation: { form: {} } };
  await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });

  const of = (kind) => updates.filter((update) => update.sessionUpdate === kind);
  return {
    agent,
    cwd,
    kill,
    of,
    text: (kind = "agent_message_chunk") =>
      of(kind)
        .map((update) => update.content.text)
        .join(""),
    open: (method, sessionId) => agent.request(method, { sessionId, cwd, mcpServers: [] }),
    prompt: (sessionId, text) =>
      agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] }),
    request: () => until(() => requests.length).then(() => requests.shift()),
  };
}

test("an editor is killed with a request open, and the next finishes the turn", async (t) => {
  const script = "say before; ask edit; sh echo done >>result; count 200; say after";
  const first = await openEditor(t);
  const { sessionId } = await first.open("session/new");
  const lost = assert.rejects(first.prompt(sessionId, script));
  await first.request();
  await first.kill();
  await lost;

  const second = await openEditor(t, first.cwd);
  const { sessions } = await second.agent.request("session/list", { cwd: first.cwd });
  assert.deepEqual(sessions, [{ sessionId, cwd: first.cwd, title: script }]);
  await second.open("session/load", sessionId);
  const request = await second.request();
  assert.deepEqual([second.text("user_message_chunk"), second.text()], [script, "before"]);
  assert.equal(request.params.sessionId, sessionId);
  request.answer(YES);

  assert.equal((await second.prompt(sessionId, "say next")).stopReason, "end_turn");
  await until(() => second.text().endsWith("next"));
  const counted = Array.from({ length: 200 }, (_, number) => `${number} `).join("");
  assert.equal(second.text(), `before[yes]${counted}afternext`);
  assert.equal(readFileSync(join(first.cwd, "result"), "utf8"), "done\n");
});

test("requests, questions and cancels", async (t) => {
  const editor = await openEditor(t);
  const { sessionId } = await editor.open("session/new");
  let turn = editor.prompt(sessionId, "question Which?; ask edit");
  (await editor.request()).answer({ action: "accept", content: { answer: "this" } });
  const overtaken = await editor.request();
  execFileSync(MOORAGE, ["answer", sessionId, "deny"]);
  await turn;
  await until(() => overtaken.signal.aborted && editor.text() === "[accept:this][no]");

  turn = editor.prompt(sessionId, "ask edit");
  const open = await editor.request();
  await editor.agent.notify("session/cancel", { sessionId });
  open.answer({ outcome: { outcome: "cancelled" } });
  assert.equal((await turn).stopReason, "cancelled");
  await assert.rejects(editor.prompt(sessionId, "error no credit"), /no credit/);
});

test("modes and settings outlast the editor and the agent", async (t) => {
  const editor = await openEditor(t);
  const { agent } = editor;
  const { sessionId, modes } = await editor.open("session/new");
  const values = ({ configOptions }) => configOptions.map((option) => option.currentValue).sort();
  const choose = (value) =>
    agent.request("session/set_config_option", { sessionId, configId: "model", value });
  assert.equal(modes.currentModeId, "default");
  await agent.request("session/set_mode", { sessionId, modeId: "plan" });
  await until(() => editor.of("current_mode_update").at(-1)?.currentModeId === "plan");
  assert.deepEqual(values(await choose("large")), ["large", "low", "plan"]);
  await assert.rejects(choose("huge"), /small, large/);

  await editor.prompt(sessionId, "remember anchor");
  await agent.request("session/close", { sessionId });
  await editor.kill();
  const next = await openEditor(t, editor.cwd);
  assert.deepEqual(values(await next.open("session/resume", sessionId)), ["large", "low", "plan"]);
  await next.prompt(sessionId, "recall; mode");
  await until(() => next.text() === "anchorplan");

  await next.agent.request("session/delete", { sessionId });
  await assert.rejects(next.open("session/load", sessionId), { code: -32002 });
});
