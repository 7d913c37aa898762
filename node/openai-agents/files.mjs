// The half of a session that works on files, inside the manifest's root and its grants.
import { posix } from "node:path";

import { UserError, applyDiff } from "@openai/agents-core";
import * as sdk from "@openai/agents-core/sandbox";
import {
  MAX_VIEW_IMAGE_BYTES,
  imageOutputFromBytes,
  toUint8Array,
} from "@openai/agents-core/sandbox/internal";

import { translated, unlessMissing } from "./errors.mjs";

/** @import { Editor } from "@openai/agents-core" */
/** @import { ResolvePathOptions, Sandbox } from "../index.js" */
/** @import { MoorageSessionState } from "./index.mjs" */

const MISSING = { ENOENT: sdk.SandboxWorkspaceReadNotFoundError };
const KINDS = /** @type {const} */ ({ file: "file", folder: "dir", link: "other", other: "other" });

export class SessionFiles {
  /** @type {sdk.SandboxArchiveLimits | null | undefined} */
  #archiveLimits;

  /** @param {Sandbox} sandbox @param {MoorageSessionState} state @param {string} root */
  constructor(sandbox, state, root) {
    this.sandbox = sandbox;
    this.state = state;
    this.root = root; // where the manifest's root really is
  }

  /** @param {string} path @param {Pick<ResolvePathOptions, "write" | "keepLink">} [options] */
  async resolvePath(path, options) {
    const { root, extraPathGrants: grants } = this.state.manifest;
    const under = (/** @type {string} */ folder) => `${path}/`.startsWith(`${folder}/`);
    const real = under(root) && !under(this.root) ? this.root + path.slice(root.length) : path;
    const writable = [this.root, ...grants.filter((one) => !one.readOnly).map((one) => one.path)];
    const readOnly = grants.filter((one) => one.readOnly).map((one) => one.path);
    const call = this.sandbox.resolvePath(real || ".", { ...options, writable, readOnly });
    return (await translated(call, { denied: sdk.SandboxPathResolutionError })).path;
  }

  /** @param {sdk.ReadFileArgs} args */
  async readFile({ path, runAs: user, maxBytes: limit }) {
    const call = this.sandbox.readFile(await this.resolvePath(path), { user, limit });
    return (await translated(call, MISSING)).data.subarray(0, limit); // to the core, 0 is no limit
  }

  /** @param {sdk.ViewImageArgs} args */
  async viewImage(args) {
    const bytes = await this.readFile({ ...args, maxBytes: MAX_VIEW_IMAGE_BYTES + 1 });
    return imageOutputFromBytes(args.path, bytes);
  }

  /** @param {sdk.ListDirectoryArgs} args @returns {Promise<sdk.SandboxDirectoryEntry[]>} */
  async listDir({ path, runAs: user }) {
    const listing = this.sandbox.listFiles({ path: await this.resolvePath(path), user });
    const files = await translated(Array.fromAsync(listing), MISSING);
    return files.map(({ name, kind }) => ({
      name,
      path: posix.join(path, name),
      type: KINDS[kind],
    }));
  }

  /** @param {string} path @param {string} [user] */
  async #kindOf(path, user) {
    const call = this.sandbox.stat(await this.resolvePath(path), { user });
    return (await translated(unlessMissing(call)))?.kind;
  }

  /** @param {string} path @param {string} [runAs] */
  async pathExists(path, runAs) {
    return (await this.#kindOf(path, runAs)) !== undefined;
  }

  /** @param {string} path @param {string} [runAs] */
  async directoryExists(path, runAs) {
    return (await this.#kindOf(path, runAs)) === "folder";
  }

  /** @param {string} [user] @returns {Editor} */
  createEditor(user) {
    const { sandbox } = this;
    const target = (/** @type {string} */ path) => this.resolvePath(path, { write: true });
    const entry = (/** @type {string} */ path) =>
      this.resolvePath(path, { write: true, keepLink: true });
    return {
      createFile: async ({ path, diff }) => {
        if (await this.pathExists(path, user)) throw new UserError(`${path} already exists`);
        const text = applyDiff("", diff, "create");
        await translated(sandbox.writeFile(await target(path), text, { user }));
      },
      updateFile: async ({ path, diff, moveTo }) => {
        const source = await target(path);
        const destination = moveTo ? await target(moveTo) : source;
        const moved = destination === source ? undefined : await entry(path);
        const { data } = await translated(sandbox.readFile(source, { user }), MISSING);
        // Any other decoding would damage the parts of the file that the patch does not touch.
        const old = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data);
        const mode = moved ? (await translated(sandbox.stat(source, { user }))).mode & 0o777 : 0;
        await translated(sandbox.writeFile(destination, applyDiff(old, diff), { user, mode }));
        if (moved) await translated(sandbox.removeFile(moved, { user }));
      },
      deleteFile: async ({ path }) => {
        await translated(sandbox.removeFile(await entry(path), { user }), MISSING);
      },
    };
  }

  async persistWorkspace() {
    const { manifest } = this.state;
    const exclude = [...manifest.ephemeralPersistencePaths()];
    return (await translated(this.sandbox.pack({ path: this.root, exclude }))).data;
  }

  /** @param {sdk.SandboxArchiveLimits | null} [limits] */
  setArchiveLimits(limits) {
    this.#archiveLimits = limits;
  }

  /** @param {sdk.WorkspaceArchiveData} data @param {sdk.WorkspaceArchiveOptions} [options] */
  async hydrateWorkspace(data, { archiveLimits = this.#archiveLimits } = {}) {
    const archive = await toUint8Array(data);
    const limits = sdk.resolveSandboxArchiveLimits(archiveLimits);
    if (archive.length > (limits?.maxInputBytes ?? Infinity)) {
      throw new sdk.SandboxArchiveError("the archive is larger than maxInputBytes");
    }
    const call = this.sandbox.unpack(archive, {
      path: this.root,
      maxEntries: limits?.maxMembers,
      maxSize: limits?.maxExtractedBytes,
    });
    const refusal = sdk.SandboxArchiveError;
    await translated(call, { invalid: refusal, io: refusal, limit: refusal });
  }
}
