// A sandbox as the SDK's session. Its commands are kept in the sandbox, so any host can resume them.
import { randomInt } from "node:crypto";

import * as sdk from "@openai/agents-core/sandbox";
import * as internal from "@openai/agents-core/sandbox/internal";

import { translated, unlessMissing } from "./errors.mjs";
import { SessionFiles } from "./files.mjs";
import { addAccounts, place } from "./manifest.mjs";

/** @import { MoorageSandboxSession } from "./index.mjs" */

const PROCESS_PREFIX = "openai-agents-";
const MOST_PROCESSES = 64;
const YIELD_MS = { least: 250, leastWithoutInput: 5_000, usual: 10_000, most: 30_000 };
const BYTES_PER_TOKEN = 4;
const MOST_TOKENS = 1 << 22;

/** @param {sdk.ExecCommandArgs} args */
function shellCommand({ cmd, shell, login = true }) {
  return [shell ?? "sh", shell && login ? "-lc" : "-c", cmd];
}

/** @implements {MoorageSandboxSession} */
export class Session extends SessionFiles {
  supportsPty() {
    return true;
  }

  /** @param {sdk.ExecCommandArgs} args */
  async #commandOptions({ workdir, runAs }) {
    const cwd = workdir ? await this.resolvePath(workdir) : this.root;
    return { cwd, env: this.state.environment, user: runAs };
  }

  /** @param {sdk.ExecCommandArgs} args @returns {Promise<sdk.SandboxExecResult>} */
  async exec(args) {
    const start = Date.now();
    const timeout = (args.yieldTimeMs ?? 0) / 1000;
    const options = { ...(await this.#commandOptions(args)), timeout };
    const result = await translated(this.sandbox.exec(shellCommand(args), options));
    const [stdout, stderr] = [result.stdout, result.stderr].map((bytes) =>
      Buffer.from(bytes).toString(),
    );
    const { text, originalTokenCount } = internal.truncateOutput(
      stdout + stderr,
      args.maxOutputTokens,
    );
    const exitCode = result.timedOut ? null : result.exitCode;
    const wallTimeSeconds = internal.elapsedSeconds(start);
    return { output: text, stdout, stderr, exitCode, wallTimeSeconds, originalTokenCount };
  }

  /** @param {sdk.ExecCommandArgs} args */
  async execCommand(args) {
    const sessionId = randomInt(1_000, 1_000_000_000);
    const options = {
      ...(await this.#commandOptions(args)),
      id: PROCESS_PREFIX + sessionId,
      terminal: args.tty ? { columns: 80, rows: 24 } : undefined,
    };
    await this.#endOldest(MOST_PROCESSES - 1);
    const process = await translated(this.sandbox.spawn(shellCommand(args), options));
    return this.#report(process, sessionId, args.yieldTimeMs ?? YIELD_MS.usual, args);
  }

  /** @param {sdk.WriteStdinArgs} args */
  async writeStdin(args) {
    const { sessionId, chars, yieldTimeMs = 0 } = args;
    const process = await translated(this.sandbox.process(PROCESS_PREFIX + sessionId), {
      not_found: sdk.SandboxPtySessionNotFoundError,
    });
    if (!chars) {
      const wait = Math.max(yieldTimeMs, YIELD_MS.leastWithoutInput);
      return this.#report(process, sessionId, wait, args);
    }
    await translated(process.write(chars)).catch(async (error) => {
      const { status, terminal } = await translated(process.describe());
      if (status !== "running") return; // its last output and its exit code say more
      throw terminal ? error : new sdk.SandboxPtyError("it has no stdin: start it with tty=true");
    });
    return this.#report(process, sessionId, yieldTimeMs, args);
  }

  /**
   * @param {import("../index.js").Process} process @param {number} sessionId
   * @param {number} yieldMs @param {{ maxOutputTokens?: number }} args
   */
  async #report(process, sessionId, yieldMs, { maxOutputTokens = 0 }) {
    const start = Date.now();
    const wait = Math.min(Math.max(yieldMs, YIELD_MS.least), YIELD_MS.most) / 1000;
    const limit = Math.min(maxOutputTokens, MOST_TOKENS) * BYTES_PER_TOKEN;
    const { text, omitted, status, exitCode } = await translated(process.poll({ wait, limit }));
    const size = Buffer.byteLength(text) + omitted;
    if (status !== "running") await translated(process.remove());
    return internal.formatExecResponse({
      output: text,
      wallTimeSeconds: internal.elapsedSeconds(start),
      originalTokenCount: omitted ? Math.ceil(size / BYTES_PER_TOKEN) : undefined,
      ...(status === "running" ? { sessionId } : { exitCode }),
    });
  }

  /** @param {number} kept How many of the agent's commands to spare. */
  async #endOldest(kept) {
    const all = await translated(Array.fromAsync(this.sandbox.processes()));
    const own = all.filter(({ id }) => id.startsWith(PROCESS_PREFIX));
    for (const { id } of own.sort((a, b) => Number(b.started) - Number(a.started)).slice(kept)) {
      await translated(unlessMissing(this.sandbox.process(id).then((one) => one.remove())));
    }
  }

  /** @param {sdk.MaterializeEntryArgs} args */
  async materializeEntry(args) {
    await translated(place(this, args));
    const { manifest } = this.state;
    const path = internal.relativePosixPathWithinRoot(manifest.root, args.path) ?? args.path;
    this.state.manifest = internal.mergeManifestEntryDelta(manifest, path, args.entry);
  }

  /** @param {sdk.Manifest} manifest @param {string} [runAs] */
  async applyManifest(manifest, runAs) {
    await translated(addAccounts(this.sandbox, manifest));
    for (const [path, entry] of Object.entries(manifest.validatedEntries())) {
      await translated(place(this, { path, entry, runAs }));
    }
    const { state } = this;
    state.environment = await internal.materializeEnvironment(manifest, state.environment);
    state.manifest = internal.mergeManifestDelta(state.manifest, manifest);
  }

  /** @param {number} port */
  async resolveExposedPort(port) {
    if (!this.state.allowedPorts.includes(port)) {
      throw new sdk.SandboxExposedPortUnavailableError(`port ${port} is not in exposedPorts`);
    }
    const exposed = await translated(
      this.sandbox.expose(port, { isPublic: this.state.publicPorts }),
    );
    const url = new URL(exposed.url);
    const tls = url.protocol === "https:";
    const outer = Number(url.port) || (tls ? 443 : 80);
    const endpoint = { host: url.hostname, port: outer, tls, query: url.search.slice(1) };
    // The headers hold a token, so they stay out of the state.
    const recorded = sdk.recordExposedPortEndpoint(this.state, endpoint, port);
    return { ...recorded, headers: { ...exposed.headers } };
  }

  async running() {
    return (await translated(unlessMissing(this.sandbox.describe())))?.status === "running";
  }

  async shutdown() {
    if (await this.running()) await this.#endOldest(0);
  }

  async delete() {
    const { sandbox, state } = this;
    await translated(unlessMissing(state.pauseOnExit ? sandbox.pause() : sandbox.destroy()));
  }

  async close() {
    if (this.state.pauseOnExit) await this.shutdown();
    await this.delete();
  }
}
