// Runs the real binary on a data directory of its own.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { SignJWT } from "jose";
import { inCheckout } from "./checkout.ts";

export const BINARY = resolve(process.env.THROUGHLINE_BIN ?? inCheckout("target/debug/throughline"));
const SECRET = "a secret for tests, of more than 32 bytes";

export interface ServerOptions {
  /** TOML: top-level keys, then tables. `listen`, `data_dir` and `[auth]` are added to it. */
  config?: string;
  /** More keys for `[auth]`, as TOML. */
  auth?: string;
  /** A whole config file, in place of the two above. */
  file?: string;
  /** Variables for the config to read. */
  env?: Record<string, string>;
}

export interface Server {
  url: string;
  token(user?: string, lifetimeSeconds?: number): Promise<string>;
  /** Ends the process, by default as `kill -9` does. */
  kill(signal?: NodeJS.Signals): Promise<void>;
  /** Kills the process if it runs, and starts another on the same port and data, with new options if given. */
  restart(options?: ServerOptions): Promise<void>;
  /** Kills the process and removes its data. */
  close(): Promise<void>;
}

export async function startServer(options: ServerOptions = {}): Promise<Server> {
  const directory = await mkdtemp(join(tmpdir(), "throughline-"));
  let child: ChildProcess | undefined;

  async function start(address: string): Promise<string> {
    const { config = "", auth = "", file, env } = options;
    const toml = `listen = "${address}"\ndata_dir = "data"\n${file ?? `${config}\n[auth]\nsecret = "${SECRET}"\n${auth}\n`}`;
    await writeFile(join(directory, "throughline.toml"), toml);
    const started = spawn(BINARY, ["serve"], {
      cwd: directory,
      env: { ...process.env, ...env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    child = started;
    const orphaned = () => started.kill("SIGKILL");
    process.once("exit", orphaned);
    let log = "";
    started.stderr.on("data", (text) => (log += text));
    return new Promise((resolve, reject) => {
      createInterface(started.stdout).on("line", (line) => {
        const url = /Listening on (http:\S+)/.exec(line)?.[1];
        if (url) resolve(url);
      });
      started.on("error", (cause) => reject(new Error(`Cannot run ${BINARY}: run \`cargo build\`.`, { cause })));
      started.on("close", () => {
        process.off("exit", orphaned);
        reject(new Error(`The server did not start:\n${log}`));
      });
    });
  }

  async function kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    if (child?.kill(signal)) await once(child, "exit");
  }

  const url = await start("127.0.0.1:0");
  return {
    url,
    token: (user = "alice", lifetimeSeconds = 3600) =>
      new SignJWT({ sub: user, exp: Math.ceil(Date.now() / 1000) + lifetimeSeconds })
        .setProtectedHeader({ alg: "HS256" })
        .sign(new TextEncoder().encode(SECRET)),
    kill,
    async restart(changed = options) {
      await kill();
      options = changed;
      await start(new URL(url).host);
    },
    async close() {
      await kill();
      await rm(directory, { recursive: true });
    },
  };
}
