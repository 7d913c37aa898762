// Puts a manifest's accounts and entries in a sandbox.
import { realpath } from "node:fs/promises";
import { posix } from "node:path";

import * as sdk from "@openai/agents-core/sandbox";
import {
  isHostPathWithinRoot,
  sandboxPathGrantHostPath,
} from "@openai/agents-core/sandbox/internal";

import { unsupported } from "./errors.mjs";

/** @import { Sandbox } from "../index.js" */
/** @import { SessionFiles } from "./files.mjs" */

/** @param {Sandbox} sandbox @param {sdk.Manifest} manifest */
export function addAccounts(sandbox, { users, groups }) {
  return sandbox.addAccounts({
    users: users.map((user) => user.name),
    groups: groups.map(({ name, users }) => ({ name, members: users?.map((user) => user.name) })),
  });
}

/**
 * The SDK's rule: a manifest, which may come from saved state, cannot bring any file of the host.
 * @param {string} source @param {sdk.Manifest} manifest
 */
async function hostSource(source, manifest) {
  const path = await realpath(source);
  for (const folder of [".", ...manifest.extraPathGrants.map(sandboxPathGrantHostPath)]) {
    const allowed = await realpath(folder).catch(() => undefined); // a grant may be the sandbox's
    if (allowed && isHostPathWithinRoot(allowed, path)) return path;
  }
  throw new sdk.SandboxLocalFileReadError(
    `${source} is outside the current folder and the manifest's extraPathGrants`,
  );
}

/** @param {Sandbox} sandbox @param {string} destination @param {sdk.GitRepo} entry */
async function clone(sandbox, destination, { repo, host = "github.com", ref, subpath }) {
  const { path: workspace } = await sandbox.resolvePath(".");
  const path = posix.relative(workspace, destination) || ".";
  if (path.split("/")[0] === "..") {
    throw unsupported("git_repo", `Moorage clones only into the workspace, ${workspace}`);
  }
  const url = repo.includes("://") ? repo : `https://${host}/${repo}`;
  await sandbox.apply({ manifest: { repositories: [{ url, path, ref, subpath, depth: 1 }] } });
}

/** @param {Sandbox} sandbox @param {string[]} argv @param {string} [user] */
async function change(sandbox, argv, user) {
  const { exitCode, stderr } = await sandbox.exec(argv, { user });
  if (exitCode) throw new sdk.SandboxProviderError(Buffer.from(stderr).toString().trim());
}

/** @param {SessionFiles} session @param {sdk.MaterializeEntryArgs} args */
export async function place(session, { path: wanted, entry, runAs }) {
  const { sandbox, state } = session;
  const path = await session.resolvePath(wanted, { write: true });
  switch (entry.type) {
    case "file":
      await sandbox.writeFile(path, entry.content, { mode: entry.permissions ? 0o600 : 0 });
      break;
    case "dir":
      await sandbox.mkdir(path);
      for (const [name, child] of Object.entries(entry.children ?? {})) {
        await place(session, { path: `${path}/${name}`, entry: child, runAs });
      }
      break;
    case "local_file":
    case "local_dir":
      await sandbox.upload(await hostSource(entry.src, state.manifest), path);
      break;
    case "git_repo":
      await clone(sandbox, path, entry);
      break;
    default:
      throw unsupported(entry.type, "share a folder with `create.mounts`, or a grant's `hostPath`");
  }
  if (entry.permissions !== undefined) {
    const mode = new sdk.Permissions(entry.permissions).toMode() & 0o7777;
    await change(sandbox, ["chmod", mode.toString(8), path]);
  }
  // The sandbox's own user can give a file only to itself and its own groups.
  const give = (/** @type {string[]} */ ...argv) =>
    change(sandbox, argv).catch(() => change(sandbox, argv, "root"));
  if (entry.group) await give("chgrp", "--", entry.group.name, path);
  if (runAs) await give("chown", "-hR", "--", runAs, path);
}
