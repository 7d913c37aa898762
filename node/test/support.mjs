import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Client } from "moorage";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const AGENT = join(ROOT, "build/dev/scripted-agent");

export const count = (what) => readdirSync(`/proc/self/${what}`).length;

export async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

export async function until(condition) {
  while (!(await condition())) await sleep(20);
}

/** A client with a home of its own. Both go, with their sandboxes, after the test. */
export async function withClient(t, options) {
  const home = mkdtempSync(join(tmpdir(), "moorage-"));
  const client = await Client.open({ home, ...options });
  t.after(async () => {
    await client.close();
    const sweeper = await Client.open({ home, ...options });
    for await (const { id } of sweeper.sandboxes()) {
      if (id.startsWith("local/")) await (await sweeper.sandbox(id)).destroy();
    }
    await sweeper.close();
    rmSync(home, { recursive: true });
  });
  return { home, client };
}

export async function withSandbox(t, options) {
  const given = await withClient(t, options);
  return { ...given, sandbox: await given.client.createSandbox({ provider: "local" }) };
}

export async function withSession(t, options) {
  const given = await withSandbox(t, options);
  const session = await given.sandbox.createSession({ id: "fix-42", agentCommand: AGENT });
  return { ...given, session };
}

/** Runs another Node to its end, which must be a clean one. */
export function node(home, args, env) {
  return promisify(execFile)(process.execPath, args, {
    cwd: ROOT,
    env: { PATH: process.env.PATH, MOORAGE_HOME: home, ...env },
    timeout: 120_000,
  });
}

export async function script(home, text, env) {
  const source = `import { Client } from "moorage"; ${text}`;
  return (await node(home, ["--input-type=module", "-e", source], env)).stdout;
}
