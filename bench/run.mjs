// node run.mjs [--runs N] [WORKLOAD[,WORKLOAD] [TARGET...]]
// Prints a table of medians for each workload, and how Throughline compares with the best peer.
import { parseArgs } from "node:util";
import { measure, WORKLOADS } from "./measure.mjs";

const PEERS = ["ai-sdk", "langgraph", "mastra"];

/** @type {Record<string, string[]>} */
const FIGURES_THAT_COUNT = {
  paced: ["cpuMicrosPerToken", "delayP99Millis"],
  burst: ["cpuMicrosPerToken"],
  turns: ["cpuMillisPerTurn"],
  open: ["peakMiB"],
};

/** @param {number} value */
const rounded = (value) => Number(value.toPrecision(3));

/** @param {Record<string, number>[]} runs */
function medians(runs) {
  /** @param {string} figure */
  const median = (figure) => runs.map((run) => run[figure]).sort((a, b) => a - b)[Math.floor(runs.length / 2)];
  return Object.fromEntries(Object.keys(runs[0]).map((figure) => [figure, rounded(median(figure))]));
}

/**
 * Targets take turns, so that a slow minute on the machine does not fall on one of them alone.
 * @param {string} workload
 * @param {string[]} targets
 * @param {number} count
 */
async function compare(workload, targets, count) {
  /** @type {Record<string, Record<string, number>[]>} */
  const runs = Object.fromEntries(targets.map((target) => [target, []]));
  for (let round = 0; round < count; round++) {
    for (const target of targets) runs[target].push(await measure(target, WORKLOADS[workload]));
  }
  const rows = Object.fromEntries(targets.map((target) => [target, medians(runs[target])]));
  console.log(workload, WORKLOADS[workload]);
  console.table(rows);

  const peers = PEERS.filter((peer) => peer in rows);
  for (const figure of rows.throughline && peers.length > 0 ? FIGURES_THAT_COUNT[workload] : []) {
    const best = peers.reduce((best, peer) => (rows[peer][figure] < rows[best][figure] ? peer : best));
    console.log(`${figure}: ${best} / throughline = ${rounded(rows[best][figure] / rows.throughline[figure])}`);
  }
}

const { values, positionals } = parseArgs({
  options: { runs: { type: "string", default: "3" } },
  allowPositionals: true,
});
const [names = Object.keys(WORKLOADS).join(), ...targets] = positionals;
const unknown = names.split(",").find((name) => !(name in WORKLOADS));
if (unknown) throw new Error(`no workload is named ${unknown}: there are ${Object.keys(WORKLOADS).join(", ")}`);

process.on("SIGINT", () => process.exit(130)).on("SIGTERM", () => process.exit(143));
for (const name of names.split(",")) {
  await compare(name, targets.length > 0 ? targets : ["throughline", ...PEERS], Number(values.runs));
}
process.exit();
