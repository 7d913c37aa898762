// What the contenders in Node share.

export const agent = process.env.AGENT;

/** Seconds since Node started. */
export function costSoFar() {
  const { user, system } = process.cpuUsage();
  return { cpu: (user + system) / 1e6, wall: performance.now() / 1e3 };
}

export function reportEach(start, end, count) {
  console.log(`count ${count}`);
  for (const name of ["cpu", "wall"])
    console.log(name, (end[name] - start[name]) / count);
}

export function reportStart() {
  reportEach({ cpu: 0, wall: 0 }, costSoFar(), 1);
}

/**
 * Reports the mean CPU time and the median wall time of a step, after a tenth as many to warm up.
 * A step that times itself returns `{ seconds }`.
 */
export async function repeat(count, step) {
  for (let i = 0; i < Math.floor(count / 10); i++) await step();
  const walls = [];
  const { cpu } = costSoFar();
  while (walls.length < count) {
    const start = performance.now();
    const own = await step();
    walls.push(own?.seconds ?? (performance.now() - start) / 1e3);
  }
  const median = walls.sort((a, b) => a - b)[count >> 1];
  reportEach(
    { cpu, wall: 0 },
    { cpu: costSoFar().cpu, wall: median * count },
    count,
  );
}

/** For each of those steps, a work of its name that repeats it. */
export function repeated(steps, prepare = async () => {}) {
  const work = (step) => (count) => prepare().then(() => repeat(count, step));
  return Object.fromEntries(
    Object.entries(steps).map(([name, step]) => [name, work(step)]),
  );
}

export function expect(actual, wanted) {
  if (actual !== wanted) throw new Error(`got ${actual} in place of ${wanted}`);
}

/** Runs the work that the command line names. */
export async function run(works) {
  const [work, size, ...args] = process.argv.slice(2);
  await works[work](Number(size), ...args);
}
