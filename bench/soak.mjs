// node bench/soak.mjs [--minutes 20] [--rate 10]   A steady mixed load, with `rate` new users a second. It fails unless
// the server's memory, descriptors and tasks are flat after a warm-up.
import { setInterval as every, setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { scoped, within } from "./async.mjs";
import { cpuMeter, openFiles, rssKiB } from "./meters.mjs";
import { freePort } from "./processes.mjs";
import { counted, median, medians, rounded } from "./report.mjs";
import { startThroughline } from "./stack.mjs";
import { VISITS } from "./visits.mjs";

/** @typedef {import("./report.mjs").Figures} Figures */

/** How far each figure may rise, on top of `SHARE` of itself. */
const SLACK = { heapMiB: 1, descriptors: 10, tasks: 10 };
const SHARE = 0.05;
const VISIT_LIMIT_SECONDS = 60;

const options = { minutes: { type: "string", default: "20" }, rate: { type: "string", default: "10" } };
const { values } = parseArgs({ options });
const [seconds, rate] = [Math.round(values.minutes * 60), Number(values.rate)];
if (!(seconds >= 60 && rate > 0)) throw new Error("--minutes must be at least 1, and --rate more than 0");

/** @type {(pid: number, metricsPort: number) => Promise<Figures>} */
async function sample(pid, metricsPort) {
  const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
  const [, tasks] = metrics.match(/^throughline_tasks (\S+)$/m);
  // The kernel drops unused code as the run goes on, which would hide a leak.
  return { heapMiB: rssKiB(pid, "RssAnon") / 1024, descriptors: openFiles(pid), tasks: Number(tasks) };
}

/**
 * Starts the visits in turn at a steady rate, however long each takes.
 * @param {import("./clients.mjs").Server} server
 * @param {{ visits: number, failures: number }} tally
 */
async function keepVisiting(server, tally) {
  const [visits, began] = [Object.entries(VISITS), performance.now()];
  for (let user = 0; ; user++) {
    await sleep(Math.max(0, began + (user * 1000) / rate - performance.now()));
    const [name, visit] = visits[user % visits.length];
    scoped((defer) => within(VISIT_LIMIT_SECONDS, visit(defer, server, `user-${user}`))).then(
      () => tally.visits++,
      (error) => ++tally.failures <= 20 && console.error(`FAILED: ${name}: ${error.message}`),
    );
  }
}

/**
 * Prints how each figure moved between the second quarter and the last, and says whether all were flat.
 * @param {Figures[]} samples
 */
function isFlat(samples) {
  const quarter = Math.floor(samples.length / 4);
  const verdicts = Object.entries(SLACK).map(([figure, slack]) => {
    const series = samples.map((each) => each[figure]);
    const [early, late] = [median(series.slice(quarter, 2 * quarter)), median(series.slice(-quarter))];
    const holds = late <= early * (1 + SHARE) + slack;
    console.log(`${holds ? "flat" : "FAILED"}: ${figure} went from ${rounded(early)} to ${rounded(late)}`);
    return holds;
  });
  return verdicts.every(Boolean);
}

await scoped(async (defer) => {
  const metricsPort = await freePort();
  const server = await startThroughline(defer, {
    middleware: ["ask_user", "todos", "title", "summarize", "files"],
    tool: { approval: true },
    tables: `[metrics]\nlisten = "127.0.0.1:${metricsPort}"`,
  });
  const [tally, samples, spent] = [{ visits: 0, failures: 0 }, [], cpuMeter(server.pid)];
  keepVisiting(server, tally);
  for await (const _ of every(1000)) {
    if (samples.push(await sample(server.pid, metricsPort)) % 60 === 0) {
      const figures = Object.entries({ ...medians(samples.slice(-60)), ...tally }).map((pair) => pair.join(" "));
      console.log(`minute ${samples.length / 60}: ${figures.join(", ")}`);
    }
    if (samples.length === seconds) break;
  }
  const share = rounded(spent() / 10_000 / seconds);
  console.log(
    `${counted(tally.visits)} visits, and ${tally.failures} that failed. The server used ${share}% of a core.`,
  );
  // The visits that are still going would fail as the server stops.
  process.exit(isFlat(samples) && tally.failures === 0 ? 0 : 1);
});
