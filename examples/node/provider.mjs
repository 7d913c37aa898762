// A provider whose sandboxes are plain folders, with no isolation. Run it to check it:
//
//     node provider.mjs
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Client, NotFoundError, UnsupportedError } from "moorage";

/** @import { Command, Provider, SandboxRef, SandboxSpec } from "moorage" */

/** Kills each process that has the variable, and says whether there was one. @param {string} entry */
async function killMarked(entry) {
  let found = false;
  for (const pid of (await readdir("/proc")).map(Number).filter(Boolean)) {
    try {
      const environment = await readFile(`/proc/${pid}/environ`, "latin1");
      if (environment.split("\0").includes(entry)) found = process.kill(pid, "SIGKILL");
    } catch {
      // It has ended, or is someone else's.
    }
  }
  return found;
}

/** @implements {Provider} */
export class FolderProvider {
  /** @param {string} root Where the sandboxes go. */
  constructor(root) {
    this.root = root;
  }

  /** @param {string} id */
  #folders(id) {
    const [workspace, home, state] = ["work", "home", "state"].map((n) => join(this.root, id, n));
    return { workspace, home, state };
  }

  /** @param {SandboxSpec} spec */
  async create({ id, mounts, network }) {
    if (mounts.length > 0 || network === "none") {
      throw new UnsupportedError("a folder has no mounts, and no network of its own");
    }
    const folders = this.#folders(id);
    for (const folder of Object.values(folders)) await mkdir(folder, { recursive: true });
    return folders;
  }

  /** @param {SandboxRef} sandbox */
  async destroy({ id }) {
    while (await killMarked(`FOLDER_SANDBOX=${id}`));
    await rm(join(this.root, id), { recursive: true, force: true });
  }

  /** @param {Command} command */
  async run({ sandbox: { id }, argv: [program, ...args], input }) {
    const { workspace, home } = this.#folders(id);
    if (!existsSync(workspace)) throw new NotFoundError(`there is no sandbox ${id}`);
    const env = { PATH: process.env.PATH, HOME: home, FOLDER_SANDBOX: id };
    const child = spawn(program, args, { cwd: workspace, env, detached: true });
    // A command need not read its input.
    child.stdin.on("error", () => {}).end(input);
    const [stdout, stderr, [code, signal]] = await Promise.all([
      buffer(child.stdout),
      buffer(child.stderr),
      once(child, "exit"),
    ]);
    return { exitCode: code ?? 128 + Reflect.get(constants.signals, signal), stdout, stderr };
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const root = await mkdtemp(join(tmpdir(), "folders-"));
  const client = await Client.open({ store: "memory:" });
  await client.registerProvider("folder", new FolderProvider(root));
  for await (const { ok, name, detail } of client.checkProvider("folder")) {
    console.log(ok ? "ok    " : "FAILED", name, detail);
    if (!ok) process.exitCode = 1;
  }
  await client.close();
  await rm(root, { recursive: true });
}
