// The ACP SDK on an agent's stdio. It stores nothing.
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";

import {
  PROTOCOL_VERSION,
  client,
  methods,
  ndJsonStream,
} from "@agentclientprotocol/sdk";

import { agent, costSoFar, reportEach, run } from "./measure.js";

await run({
  async events(count) {
    const child = spawn(agent, { stdio: ["pipe", "pipe", "inherit"] });
    const stream = ndJsonStream(
      Writable.toWeb(child.stdin),
      Readable.toWeb(child.stdout),
    );
    let seen = 0;
    await client({ name: "bench" })
      .onNotification(methods.client.session.update, ({ params }) => {
        if (params.update.content.text) seen++;
      })
      .connectWith(stream, async (peer) => {
        await peer.request(methods.agent.initialize, {
          protocolVersion: PROTOCOL_VERSION,
        });
        const place = { cwd: process.cwd(), mcpServers: [] };
        const { sessionId } = await peer.request(
          methods.agent.session.new,
          place,
        );
        const start = costSoFar();
        const prompt = [{ type: "text", text: `burst ${count}` }];
        await peer.request(methods.agent.session.prompt, { sessionId, prompt });
        reportEach(start, costSoFar(), seen);
      });
    child.kill();
  },
});
