// Runs an agent of the OpenAI Agents SDK on a copy of this folder.
import { run } from "@openai/agents-core";
import { SandboxAgent } from "@openai/agents-core/sandbox";
import { MoorageSandboxClient } from "moorage/openai-agents";

/** @param {string} prompt @param {import("@openai/agents-core").Model | string} model */
export async function work(prompt, model) {
  const agent = new SandboxAgent({ name: "Coder", model });
  const client = new MoorageSandboxClient({ create: { copy: "." } });
  const result = await run(agent, prompt, { sandbox: { client } });
  return result.finalOutput;
}
