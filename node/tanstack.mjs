// A sandbox provider for TanStack AI. docs/tanstack.md describes it.
import { constants as fileTypes } from "node:fs";
import { constants } from "node:os";
import { StringDecoder } from "node:string_decoder";
import {
  DEFAULT_WORKSPACE_ROOT,
  UnsupportedCapabilityError,
  createExecBackedGit,
} from "@tanstack/ai-sandbox";
import { MoorageError } from "moorage";

/** @import * as TanStack from "@tanstack/ai-sandbox" */
/** @import { Client, ErrorCode, FileInfo, Process, Sandbox, SandboxOptions, Stream } from "moorage" */

const NAME = "moorage";

/** What every provider has. */
const CAPABILITIES = {
  fs: true,
  exec: true,
  env: true,
  backgroundProcesses: true,
  writableStdin: true,
  killableProcesses: true,
  snapshots: true,
  networkPolicy: false,
  durableFilesystem: true,
  fork: true,
};

/**
 * A handler for `catch` that deals with one kind of error, and throws the rest.
 * @template T
 * @param {ErrorCode} code
 * @param {(error: MoorageError) => T} handle
 * @returns {(error: unknown) => T}
 */
const on = (code, handle) => (error) => {
  if (error instanceof MoorageError && error.code === code) return handle(error);
  throw error;
};

/** A sandbox that has gone is `not_found` too, but has no `errno`. @param {unknown} error */
function unlessMissing(error) {
  if (error instanceof MoorageError && error.errno === "ENOENT") return undefined;
  throw error;
}

/** @param {string} capability */
const lacking = (capability) =>
  on("unsupported", (error) => {
    throw new UnsupportedCapabilityError(NAME, capability, error.message);
  });

/** @param {Process} child @param {Stream} wanted */
async function* textOf(child, wanted) {
  const decoder = new StringDecoder();
  for await (const { stream, data } of child.output({ follow: true })) {
    if (stream === wanted) yield decoder.write(data);
  }
  yield decoder.end();
}

/** @param {Process} child @param {AbortSignal} [signal] @returns {Promise<TanStack.SpawnHandle>} */
async function spawnHandle(child, signal) {
  /** @type {TanStack.SpawnHandle["kill"]} */
  const kill = (which = "SIGTERM") => {
    const known = Object.entries(constants.signals).find(([, number]) => number === which);
    return child.signal(known?.[0] ?? String(which));
  };
  // By then the client may be closed, or the sandbox gone, and there is nobody to tell.
  const abort = () => void kill("SIGKILL").catch(() => {});
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort, { once: true });
  return {
    pid: (await child.describe()).pid,
    stdout: textOf(child, "stdout"),
    stderr: textOf(child, "stderr"),
    stdin: { write: (data) => child.write(data), end: () => child.closeInput() },
    wait: async () => (await child.wait()).exitCode,
    kill,
  };
}

/** TanStack's modes include the file's type. @param {FileInfo} info */
function statOf({ kind, mode, size }) {
  if (kind === "file") return { type: "file", mode: fileTypes.S_IFREG | mode, size };
  if (kind === "folder") return { type: "dir", mode: fileTypes.S_IFDIR | mode };
  if (kind === "link") return { type: "symlink", mode: fileTypes.S_IFLNK | mode };
  return { type: "other", mode };
}

/**
 * @param {Sandbox} sandbox
 * @param {(path: string) => string} real
 * @returns {TanStack.SandboxFs & { lstat(path: string): Promise<unknown> }}
 */
function filesOf(sandbox, real) {
  /** @param {string} path */
  const readBytes = async (path) => (await sandbox.readFile(real(path))).data;
  return {
    readBytes,
    read: async (path) => (await readBytes(path)).toString(),
    write: (path, data) => sandbox.writeFile(real(path), data),
    mkdir: (path) => sandbox.mkdir(real(path)),
    rename: (from, to) => sandbox.move(real(from), real(to)),
    exists: (path) => sandbox.exists(real(path)),
    lstat: (path) => sandbox.stat(real(path)).then(statOf, unlessMissing),
    remove: (path) => sandbox.removeFile(real(path), { recursive: true }).catch(unlessMissing),
    async list(path) {
      /** @type {Awaited<ReturnType<TanStack.SandboxFs["list"]>>} */
      const entries = [];
      for await (const { name, kind } of sandbox.listFiles({ path: real(path) })) {
        const type = kind === "folder" ? "dir" : "file";
        entries.push({ name, path: `${path.replace(/\/$/, "")}/${name}`, type });
      }
      return entries;
    },
  };
}

/**
 * @param {TanStack.SandboxProcess} process
 * @param {(path: string) => string} real
 * @returns {TanStack.SandboxGit}
 */
function gitOf(process, real) {
  // TanStack's own git takes no notice of a command that fails.
  /** @type {TanStack.SandboxProcess["exec"]} */
  const exec = async (command, options) => {
    const result = await process.exec(command, options);
    if (result.exitCode !== 0) throw new Error(`git failed: ${result.stderr || result.stdout}`);
    return result;
  };
  const git = createExecBackedGit({ ...process, exec }, real(DEFAULT_WORKSPACE_ROOT));
  /** @param {string} [dir] */
  const at = (dir) => dir && real(dir);
  return {
    clone: (input) => git.clone({ ...input, dir: at(input.dir) }),
    status: (dir) => git.status(at(dir)),
    add: (paths, dir) => git.add(paths.map(real), at(dir)),
    commit: (message, dir) => git.commit(message, at(dir)),
    push: (dir) => git.push(at(dir)),
    pull: (dir) => git.pull(at(dir)),
    branch: (dir) => git.branch(at(dir)),
  };
}

/**
 * @param {Sandbox} sandbox
 * @param {{ capabilities: TanStack.SandboxCapabilities, isPublic: boolean }} traits
 * @param {Record<string, string>} [variables] Added to every command.
 * @returns {Promise<TanStack.SandboxHandle>}
 */
async function handleOf(sandbox, traits, variables = {}) {
  const { workspace } = await sandbox.describe();
  /** TanStack calls every workspace by one path. @param {string} path */
  const real = (path) =>
    `${path}/`.startsWith(`${DEFAULT_WORKSPACE_ROOT}/`)
      ? workspace + path.slice(DEFAULT_WORKSPACE_ROOT.length)
      : path;
  /** @param {TanStack.ProcessOptions} options */
  const settings = ({ cwd, env, signal }) => ({
    cwd: cwd && real(cwd),
    env: { ...variables, ...env },
    signal,
  });
  /** @type {TanStack.SandboxProcess} */
  const process = {
    async exec(command, options = {}) {
      const { stdout, stderr, exitCode } = await sandbox.exec(
        ["sh", "-c", command],
        settings(options),
      );
      return { stdout: stdout.toString(), stderr: stderr.toString(), exitCode };
    },
    async spawn(command, options = {}) {
      const argv = ["sh", "-c", command];
      const child = await sandbox.spawn(argv, { ...settings(options), openInput: true });
      return spawnHandle(child, options.signal);
    },
  };
  return {
    id: sandbox.id,
    provider: NAME,
    workspaceRoot: workspace,
    capabilities: traits.capabilities,
    fs: filesOf(sandbox, real),
    git: gitOf(process, real),
    process,
    ports: {
      connect: (port) =>
        sandbox
          .expose(port, { isPublic: traits.isPublic })
          .then(({ url, headers }) => ({ url, headers: { ...headers } }), lacking("ports")),
    },
    env: { set: async (added) => void Object.assign(variables, added) },
    async snapshot(label) {
      const tags = label ? [label] : [];
      return { id: (await sandbox.snapshot({ tags }).catch(lacking("snapshots"))).id, label };
    },
    fork: async () =>
      handleOf(await sandbox.fork().catch(lacking("fork")), traits, { ...variables }),
    destroy: () => sandbox.destroy(),
  };
}

/**
 * @param {Client} client
 * @param {SandboxOptions & { publicPorts?: boolean }} [given]
 * @returns {TanStack.SandboxProvider}
 */
export function moorageSandbox(client, given = {}) {
  const { publicPorts: isPublic = false, ...options } = given;
  // TanStack cannot wait for these, so they are corrected when there is a sandbox.
  let capabilities = { ...CAPABILITIES, ports: !options.provider };

  /** @param {Sandbox} sandbox */
  async function adopt(sandbox) {
    for await (const provider of client.providers()) {
      if (!sandbox.id.startsWith(`${provider.name}/`)) continue;
      capabilities = { ...CAPABILITIES, ports: provider.capabilities.includes("ports") };
    }
    return handleOf(sandbox, { capabilities, isPublic });
  }
  /** @param {TanStack.SandboxCreateInput} input @param {SandboxOptions} source */
  async function create({ env, signal }, source) {
    const secrets = { ...options.secrets, ...env };
    return adopt(await client.createSandbox({ ...options, ...source, secrets, signal }));
  }
  /** @param {TanStack.SandboxResumeInput} input */
  const find = ({ id, signal }) =>
    client.sandbox(id, { signal }).catch(on("not_found", () => null));

  return {
    name: NAME,
    capabilities: () => capabilities,
    create(input) {
      const source = input.workspace?.source;
      const copy = source?.type === "local" ? source.path : options.copy;
      return create(input, { key: input.id, copy });
    },
    restoreSnapshot: (input) =>
      create(input, {
        fromSnapshot: input.snapshotId,
        key: null,
        copy: null,
        manifest: null,
        manifestFile: null,
        setup: null,
      }),
    async resume(input) {
      const sandbox = await find(input);
      if (!sandbox || (await sandbox.describe()).status === "gone") return null;
      return adopt(sandbox);
    },
    destroy: async (input) => (await find(input))?.destroy({ signal: input.signal }),
  };
}
