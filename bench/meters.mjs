// What a process and its descendants have spent. The load generator shares their cores, and does not count.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

const TICK_MICROS = 10_000;
/**
 * Node cannot read another process's CPU clock, which counts nanoseconds and keeps those of threads that have ended.
 * `~pid << 3 | 2` is the id that clock_getcpuclockid(3) gives.
 */
const READ_CLOCKS = `
import sys, time
def nanos(pid):
    try: return time.clock_gettime_ns(~pid << 3 | 2)
    except OSError: return 0
print(sum(nanos(int(pid)) for pid in sys.argv[1:]))`;
/** The interpreter itself, since a version manager's wrapper is slow to start. */
const python = String(execFileSync("python3", ["-c", "import sys; print(sys.executable)"])).trim();

/**
 * What `read` gives for a path under /proc, or nothing if its process or thread has ended meanwhile.
 * @param {string} path
 * @param {(path: string) => string[]} read
 */
function unlessGone(path, read = (file) => readFileSync(file, "utf8").split(/\s+/).filter(Boolean)) {
  try {
    return read(`/proc/${path}`);
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return [];
    throw error;
  }
}

/** @type {(pid: number | string) => string[]} */
const tree = (pid) => [
  String(pid),
  ...unlessGone(`${pid}/task`, readdirSync)
    .flatMap((task) => unlessGone(`${pid}/task/${task}/children`))
    .flatMap(tree),
];

/** @param {(number | string)[]} values */
export const sum = (values) => values.reduce((total, value) => total + Number(value), 0);

/** @param {number} pid */
export function cpuMicros(pid) {
  const pids = tree(pid);
  const nanos = Number(execFileSync(python, ["-IS", "-c", READ_CLOCKS, ...pids]));
  // Children that have ended are known only in ticks: `cutime` and `cstime`.
  const childTicks = (file) => readFileSync(file, "utf8").split(") ")[1].split(" ").slice(13, 15);
  return nanos / 1000 + sum(pids.flatMap((each) => unlessGone(`${each}/stat`, childTicks))) * TICK_MICROS;
}

/**
 * @param {number} pid
 * @param {"VmRSS" | "RssAnon"} part all that is resident, or that without code and other files
 */
export function rssKiB(pid, part = "VmRSS") {
  const resident = (file) => readFileSync(file, "utf8").match(new RegExp(`(?<=${part}:\\s+)\\d+`)) ?? [];
  return sum(tree(pid).flatMap((each) => unlessGone(`${each}/status`, resident)));
}

/** @param {number} pid */
export const openFiles = (pid) => readdirSync(`/proc/${pid}/fd`).length;

/**
 * Starts counting, and gives a function that tells the microseconds since.
 * @param {number} pid
 */
export function cpuMeter(pid) {
  const before = cpuMicros(pid);
  return () => cpuMicros(pid) - before;
}
