// The core's ready-made tools, as the SDK's function tools.
import { tool } from "@openai/agents-core";

/** @type {typeof import("./index.mjs").functionTools} */
export async function functionTools(sandbox, options) {
  const tools = [];
  for await (const { name, description, schema } of sandbox.toolDefinitions()) {
    tools.push(
      tool({
        name,
        description,
        parameters: /** @type {never} */ (schema),
        strict: false, // which would make every argument required
        async execute(input, _context, details) {
          const call = { ...options, arguments: input, signal: details?.signal };
          return (await sandbox.callTool(name, call)).text;
        },
      }),
    );
  }
  return tools;
}
