// One server for a whole test file, or three nodes if THROUGHLINE_TEST_CLUSTER is set. Each test has users of its own, so
// none sees another's events.
import { createServer } from "node:http";
import type { Session } from "throughline";
import { afterAll, expect, onTestFinished } from "vitest";
import { type Reply, type Stack, type StackOptions, startStack } from "../testing/index.ts";
import { type Listening, listen, Mailbox } from "../testing/loopback.ts";
import type { Access } from "./wires.ts";

/** The server's `auth.cookie`. */
export const COOKIE = "session";

export interface World extends Stack {
  /** Sites that serve a blank page. Only the first is in `allowed_origins`. */
  origins: { allowed: string; foreign: string };
  newUser(lifetimeSeconds?: number): Promise<Access>;
  /** Gives the function that takes the model's next request, from now until the test ends. */
  playModel(): () => Promise<Reply>;
  /** The server's own account of a conversation, or null if there is none. */
  snapshot(access: Access, conversationId: string): Promise<Session | null>;
}

const startSite = (): Promise<Listening> =>
  listen(
    createServer((_, response) => response.writeHead(200, { "content-type": "text/html" }).end("<!doctype html>")),
  );

/** `config` is TOML: top-level keys, then tables. */
export async function startWorld(config = "", options: Omit<StackOptions, "config"> = {}): Promise<World> {
  const [allowed, foreign] = await Promise.all([startSite(), startSite()]);
  const stack = await startStack({
    config: `allowed_origins = ["${allowed.url}"]\n${config}`,
    cluster: !!process.env.THROUGHLINE_TEST_CLUSTER,
    auth: `cookie = "${COOKIE}"`,
    tools: { pay: "approval = true", search: "" },
    ...options,
  });
  const { server, model } = stack;
  afterAll(() => Promise.all([stack.close(), allowed.close(), foreign.close()]));
  let users = 0;

  return {
    ...stack,
    origins: { allowed: allowed.url, foreign: foreign.url },
    async newUser(lifetimeSeconds) {
      const user = `user-${++users}`;
      return { url: server.url, user, token: await server.token(user, lifetimeSeconds) };
    },
    playModel() {
      const replies = new Mailbox<Reply>();
      model.auto((reply) => replies.put(reply));
      onTestFinished(() => expect(model.faults.splice(0)).toEqual([]));
      return () => replies.take();
    },
    async snapshot({ url, token }, id) {
      const response = await fetch(`${url}/v1/conversations/${id}`, { headers: { authorization: `Bearer ${token}` } });
      if (response.status === 404) return null;
      expect(response.status).toBe(200);
      return response.json();
    },
  };
}
