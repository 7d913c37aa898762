/** Moorage's sandboxes for the OpenAI Agents SDK. See docs/openai-agents.md. */
import type { Tool } from "@openai/agents-core";
import type {
  Manifest,
  SandboxClient,
  SandboxClientCreateArgs,
  SandboxClientResumeOptions,
  SandboxSession,
  SandboxSessionState,
} from "@openai/agents-core/sandbox";

import type { CallToolOptions, Client, Sandbox, SandboxOptions } from "../index.js";

/** What a client, or one run, may choose. */
export type MoorageSessionOptions = {
  /** Pauses the sandbox when its session ends, in place of destroying it. */
  pauseOnExit?: boolean;
  /** The ports that `resolveExposedPort` may open. */
  exposedPorts?: readonly number[];
  /** Makes those public, so that they need none of the endpoint's `headers`. */
  publicPorts?: boolean;
};

export interface MoorageSandboxClientOptions extends MoorageSessionOptions {
  /** The options of `createSandbox`. They are never serialized. */
  create?: SandboxOptions;
  /** Default: one that is opened at first use, and needs no closing. */
  client?: Client;
}

export interface MoorageSessionState extends SandboxSessionState {
  sandboxId: string;
  pauseOnExit: boolean;
  allowedPorts: readonly number[];
  publicPorts?: boolean;
}

type SessionMethods = Omit<
  Required<SandboxSession<MoorageSessionState>>,
  "start" | "stop" | "preStop" | "registerPreStopHook" | "runPreStopHooks"
>;

export interface MoorageSandboxSession extends SessionMethods {
  /** For all that the SDK has no word for, such as `diff` and `snapshot`. */
  readonly sandbox: Sandbox;
}

export class MoorageSandboxClient implements SandboxClient<
  MoorageSessionOptions,
  MoorageSessionState
> {
  constructor(options?: MoorageSandboxClientOptions);
  backendId: string;
  create(
    args?: SandboxClientCreateArgs<MoorageSessionOptions> | Manifest,
    options?: MoorageSessionOptions,
  ): Promise<MoorageSandboxSession>;
  /** Wakes the same sandbox. If that is gone, makes a new one from the manifest. */
  resume(
    state: MoorageSessionState,
    options?: SandboxClientResumeOptions<MoorageSessionOptions>,
  ): Promise<MoorageSandboxSession>;
  /** Destroys the sandbox, whatever `pauseOnExit` says. */
  delete(state: MoorageSessionState): Promise<void>;
  canPersistOwnedSessionState(state: MoorageSessionState): boolean;
  serializeSessionState(state: MoorageSessionState): Promise<Record<string, unknown>>;
  deserializeSessionState(record: Record<string, unknown>): Promise<MoorageSessionState>;
}

/** Moorage's ready-made tools, working in this sandbox, for an ordinary `Agent`. */
export function functionTools(
  sandbox: Sandbox,
  options?: Pick<CallToolOptions, "maxOutput">,
): Promise<Tool[]>;
