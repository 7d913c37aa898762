// Creates, resumes and serializes sessions.
import * as sdk from "@openai/agents-core/sandbox";
import * as internal from "@openai/agents-core/sandbox/internal";

import { Client } from "../index.js";
import { BACKEND, translated, unlessMissing, unsupported } from "./errors.mjs";
import { Session } from "./session.mjs";

/** @import { Sandbox } from "../index.js" */
/** @import * as api from "./index.mjs" */

/**
 * The default root stands for the sandbox's workspace. The manifest cannot be changed to say so: the
 * SDK refuses to resume one whose root is not the agent's.
 * @param {Sandbox} sandbox @param {api.MoorageSessionState} state
 */
async function openSession(sandbox, state) {
  const { root } = state.manifest;
  const usual = root === new sdk.Manifest().root;
  return new Session(sandbox, state, usual ? (await sandbox.describe()).workspace : root);
}

/** @implements {api.MoorageSandboxClient} */
export class MoorageSandboxClient {
  backendId = BACKEND;
  #options;
  /** @type {Client | Promise<Client> | undefined} */
  #client;

  /** @param {api.MoorageSandboxClientOptions} [options] */
  constructor(options = {}) {
    this.#options = options;
    this.#client = options.client;
  }

  async #open() {
    return (this.#client ??= Client.open());
  }

  /**
   * @param {sdk.SandboxClientCreateArgs<api.MoorageSessionOptions> | sdk.Manifest} [args]
   * @param {api.MoorageSessionOptions} [moreOptions]
   */
  async create(args, moreOptions) {
    const given = sdk.normalizeSandboxClientCreateArgs(args, moreOptions);
    if (given.snapshot && given.snapshot.type !== "noop") {
      throw unsupported("snapshot", "use pauseOnExit, persistWorkspace or create.fromSnapshot");
    }
    const {
      pauseOnExit = false,
      exposedPorts = [],
      publicPorts = false,
    } = { ...this.#options, ...given.options };
    const state = {
      manifest: given.manifest,
      sandboxId: "",
      pauseOnExit,
      allowedPorts: exposedPorts.map(sdk.normalizeExposedPort),
      publicPorts,
    };
    const session = await translated(this.#build(state));
    session.setArchiveLimits(given.archiveLimits);
    return session;
  }

  /** @param {api.MoorageSessionState} state */
  async #build(state) {
    const { manifest } = state;
    const { create = {} } = this.#options;
    const environment = await manifest.resolveEnvironment();
    // Saved state leaves these out, so the sandbox keeps them for whoever resumes it.
    const secrets = Object.entries(environment).filter(([n]) => manifest.environment[n].ephemeral);
    const mounts = manifest.extraPathGrants.flatMap(({ hostPath, path, readOnly }) =>
      hostPath ? [{ host: hostPath, path, writable: !readOnly }] : [],
    );
    const client = await this.#open();
    const sandbox = await client.createSandbox({
      ...create,
      secrets: { ...create.secrets, ...Object.fromEntries(secrets) },
      mounts: [...(create.mounts ?? []), ...mounts],
      needs: [
        ...(create.needs ?? []),
        ...(state.pauseOnExit ? ["pause"] : []),
        ...(state.allowedPorts.length ? ["ports"] : []),
      ],
    });
    try {
      Object.assign(state, { sandboxId: sandbox.id, exposedPorts: {} });
      const session = await openSession(sandbox, state);
      await translated(sandbox.mkdir(session.root), { denied: sdk.SandboxUnsupportedFeatureError });
      await session.applyManifest(manifest);
      return session;
    } catch (error) {
      await sandbox.destroy();
      throw error;
    }
  }

  /** @param {string} id */
  async #find(id) {
    return unlessMissing((await this.#open()).sandbox(id));
  }

  /** @param {string} id */
  async #wake(id) {
    const sandbox = await this.#find(id);
    const status = (await sandbox?.describe())?.status;
    if (status === "paused" || status === "stopped") await sandbox?.resume();
    return status === "gone" ? undefined : sandbox;
  }

  /**
   * @param {api.MoorageSessionState} state
   * @param {sdk.SandboxClientResumeOptions<api.MoorageSessionOptions>} [options]
   */
  async resume(state, options) {
    internal.assertHostPathGrantsRebound(state);
    const sandbox = await translated(this.#wake(state.sandboxId));
    const session = await translated(sandbox ? openSession(sandbox, state) : this.#build(state));
    session.setArchiveLimits(options?.archiveLimits);
    return session;
  }

  /** @param {api.MoorageSessionState} state */
  async delete(state) {
    await translated(this.#find(state.sandboxId).then((sandbox) => sandbox?.destroy()));
  }

  /** @param {api.MoorageSessionState} state */
  canPersistOwnedSessionState(state) {
    return state.pauseOnExit;
  }

  /** @param {api.MoorageSessionState} state */
  async serializeSessionState(state) {
    const { sandboxId, pauseOnExit, allowedPorts, publicPorts } = state;
    return {
      sandboxId,
      pauseOnExit,
      allowedPorts,
      publicPorts,
      manifest: internal.serializeManifestRecord(state.manifest),
      ...internal.serializeHostPathGrantRedactionMetadata(state),
    };
  }

  /** @param {Record<string, unknown>} record */
  async deserializeSessionState(record) {
    if (typeof record.sandboxId !== "string" || !internal.isRecord(record.manifest)) {
      throw new sdk.SandboxConfigError("this state is not Moorage's: no sandboxId or manifest");
    }
    const manifest = internal.deserializeManifest(record.manifest);
    const saved = internal.readOptionalStringRecord(record.environment);
    return {
      sandboxId: record.sandboxId,
      pauseOnExit: record.pauseOnExit === true,
      allowedPorts: internal.readOptionalNumberArray(record.allowedPorts) ?? [],
      publicPorts: record.publicPorts === true,
      manifest,
      environment: await internal.rehydratePersistedEnvironmentForRuntime(manifest, saved),
      ...internal.deserializeHostPathGrantRedactionMetadata(record),
    };
  }
}
