// Compiles the addon and the command into build/node.
// Usage: node build.js [CMAKE_BUILD_FOLDER]. The default folder is temporary.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const { BUILT, ROOT, requireLinux } = require("./lib/package.js");

/** @param {string[]} args */
function cmake(...args) {
  const { error, status } = spawnSync("cmake", args, { stdio: "inherit" });
  if (error) {
    throw new Error(
      `Moorage needs CMake and a C compiler (${error.message}). On Debian or Ubuntu, run:\n` +
        "  sudo apt-get install cmake build-essential",
    );
  }
  if (status !== 0) throw new Error("Moorage could not be built. The cause is above.");
}

/** @param {string} folder */
function build(folder) {
  const headers = path.join(require.resolve("node-api-headers"), "../include");
  cmake("-S", ROOT, "-B", folder, "--log-level=WARNING", `-DMOORAGE_NODE_HEADERS=${headers}`);
  cmake("--build", folder, "--target", "moorage-node", "-j", String(os.availableParallelism()));
  cmake("--install", folder, "--component", "node", "--prefix", BUILT);
}

function buildAfresh() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "moorage-"));
  try {
    build(folder);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

try {
  requireLinux();
  const [folder] = process.argv.slice(2);
  if (folder) build(folder);
  // npm first installs a git dependency in a scratch clone, and keeps nothing that is built there.
  else if (!process.env._PACOTE_NO_PREPARE_) buildAfresh();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
