// Scripted agents for checks.mjs, and for the process that it resumes a run in.
import { randomUUID } from "node:crypto";

import { setTracingDisabled, tool } from "@openai/agents-core";
import { Manifest, SandboxAgent } from "@openai/agents-core/sandbox";
import { ScriptedModel, assistantMessage, functionCall } from "@openai/agents-core/testing";
import { MoorageSandboxClient } from "moorage/openai-agents";
import { z } from "zod";

setTracingDisabled(true);

export const SECRET = "hunter2-not-for-disk";

export const call = (name, input = {}) => [functionCall(name, input, { callId: randomUUID() })];
export const shell = (cmd) => call("exec_command", { cmd, yield_time_ms: 30_000 });
export const patch = (operation) => [
  { type: "apply_patch_call", callId: randomUUID(), status: "completed", operation },
];
export const scripted = (...steps) => new ScriptedModel([...steps, [assistantMessage("done")]]);

export const outputs = (result) =>
  result.newItems.filter(({ type }) => type === "tool_call_output_item").map((one) => one.output);

export function coder(model) {
  const deploy = tool({
    name: "deploy",
    description: "Waits for approval.",
    parameters: z.object({}),
    needsApproval: true,
    execute: () => "deployed",
  });
  const defaultManifest = new Manifest({
    entries: { "a.txt": { type: "file", content: "one\n" } },
    environment: { PLAIN: "plain", TOKEN: { value: SECRET, ephemeral: true } },
  });
  return new SandboxAgent({ name: "Coder", model, defaultManifest, tools: [deploy] });
}

export function runOptions(provider) {
  const create = { provider, secrets: { KEY: `${SECRET}2` } };
  return { sandbox: { client: new MoorageSandboxClient({ create }) } };
}
