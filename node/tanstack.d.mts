import type { SandboxProvider } from "@tanstack/ai-sandbox";
import type { Client, SandboxOptions } from "moorage";

/** What each new sandbox is made with. TanStack supplies the key and the signal. */
export type MoorageSandboxOptions = Omit<SandboxOptions, "key" | "signal"> & {
  /** Makes the ports of `ports.connect` public, as `isPublic` does for `expose`. */
  publicPorts?: boolean;
};

/** A TanStack AI sandbox provider whose sandboxes are the client's. */
export function moorageSandbox(client: Client, options?: MoorageSandboxOptions): SandboxProvider;
