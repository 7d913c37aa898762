// TanStack's sandboxes, with the provider that runs plain processes.
import { localProcessSandbox } from "@tanstack/ai-sandbox-local-process";

import { expect, repeat, run } from "./measure.js";

const sandbox = await localProcessSandbox({ dir: "workspace" }).create({});

await run({
  exec: (count) =>
    repeat(count, async () =>
      expect((await sandbox.process.exec("true")).exitCode, 0),
    ),
});
