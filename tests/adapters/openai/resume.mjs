// Resumes the run that is on stdin, and answers the program that the run left waiting.
import { text } from "node:stream/consumers";

import { RunState, run } from "@openai/agents-core";

import { call, coder, outputs, runOptions, scripted, shell } from "./support.mjs";

const saved = await text(process.stdin);
const session_id = Number(/session ID (\d+)/.exec(saved)[1]);
const agent = coder(
  scripted(
    call("write_stdin", { session_id, chars: "Ada\n", yield_time_ms: 30_000 }),
    shell("cat a.txt; echo $PLAIN ${#TOKEN} ${#KEY}"),
  ),
);
const state = await RunState.fromString(agent, saved);
state.approve(state.getInterruptions()[0]);
console.log(JSON.stringify(outputs(await run(agent, state, runOptions(process.argv[2])))));
