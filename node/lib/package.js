// What building the addon and loading it agree on.
"use strict";

const path = require("node:path");

const ROOT = path.resolve(__dirname, "../..");
const BUILT = path.join(ROOT, "build/node");

function requireLinux() {
  if (process.platform !== "linux") throw new Error("Moorage runs on Linux only.");
}

module.exports = { BUILT, ROOT, requireLinux };
