// Compiled and never run: what the declarations must accept and refuse.
import { Client, MoorageError, type Event } from "moorage";

await using client = await Client.open({ signal: AbortSignal.timeout(1000) });
await using session = await client.attach("fix-42", { permissions: "allow" });
for await (const event of session.turn("t1")) event satisfies Event & { text: string; time: Date };

const result = await session.turn("t1").result({ onRequest: async () => "allow" as const });
result.error satisfies MoorageError | null;

// @ts-expect-error: there is no such policy
await client.attach("fix-42", { permissions: "maybe" });
// @ts-expect-error: options are in camel case
await session.prompt("hello", { turn_id: "t1" });
// @ts-expect-error: a provider has three methods
await client.registerProvider("half", { destroy() {} });
