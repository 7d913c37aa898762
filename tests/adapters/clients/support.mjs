import { setTimeout as sleep } from "node:timers/promises";

export const { MOORAGE, AGENT, SCRATCH } = process.env;

export async function until(condition) {
  while (!(await condition())) await sleep(20);
}
