// An ES module, so that it shares the SDK's classes with a program that imports the SDK.
export { MoorageSandboxClient } from "./client.mjs";
export { functionTools } from "./tools.mjs";
