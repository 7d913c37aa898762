// Moorage's errors, as the SDK's.
import { SandboxProviderError, SandboxUnsupportedFeatureError } from "@openai/agents-core/sandbox";

import { MoorageError, NotFoundError } from "../index.js";

/** @typedef {new (message: string, details?: Record<string, unknown>) => Error} SdkError */

export const BACKEND = "moorage";

/** @param {string} feature @param {string} why */
export function unsupported(feature, why) {
  return new SandboxUnsupportedFeatureError(`${feature}: ${why}`, { provider: BACKEND, feature });
}

/**
 * @template T
 * @param {Promise<T>} call
 * @param {Record<string, SdkError>} [classes] What some codes, or errnos, mean for this call.
 */
export async function translated(call, classes) {
  try {
    return await call;
  } catch (error) {
    if (!(error instanceof MoorageError)) throw error;
    /** @type {Record<string, SdkError>} */
    const known = { unsupported: SandboxUnsupportedFeatureError, ...classes };
    const { message, code, retryable, stderr, errno } = error;
    const details = { provider: BACKEND, code, retryable, stderr, errno };
    throw new (known[errno ?? code] ?? known[code] ?? SandboxProviderError)(message, details);
  }
}

/** @template T @param {Promise<T>} call */
export async function unlessMissing(call) {
  try {
    return await call;
  } catch (error) {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  }
}
