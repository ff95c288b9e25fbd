import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { type Listening, listen, Mailbox } from "./loopback.ts";

interface ToolRequest {
  /** The last part of the URL's path. */
  name: string;
  arguments: Record<string, unknown>;
  userId: string;
  conversationId: string;
  callId: string;
  /** Resolves when the response has ended or the server has hung up. */
  closed: Promise<void>;
  respond(result: string, status?: number): void;
}

export interface ToolEndpoint extends Listening {
  /** Every request so far. */
  requests: ToolRequest[];
  /** Those of one user. */
  callsBy(person: { user: string }): ToolRequest[];
  /** The next request for a tool that has no `auto` result. */
  next(): Promise<ToolRequest>;
  /** Answers every later call of a tool at once. */
  auto(name: string, result: string): void;
}

/** Serves HTTP tools at `{url}/{name}`. */
export async function startToolEndpoint(): Promise<ToolEndpoint> {
  const requests: ToolRequest[] = [];
  const waiting = new Mailbox<ToolRequest>();
  const results = new Map<string, string>();
  const listening = await listen(
    createServer(async (incoming, response) => {
      const body = (await json(incoming).catch(() => undefined)) as ToolRequest | undefined;
      if (!body) return;
      const request: ToolRequest = {
        ...body,
        name: incoming.url?.slice(1) ?? "",
        closed: new Promise((resolve) => response.on("close", resolve)),
        respond: (result, status = 200) => void response.writeHead(status).end(result),
      };
      requests.push(request);
      const result = results.get(request.name);
      if (result === undefined) waiting.put(request);
      else request.respond(result);
    }),
  );
  return {
    ...listening,
    requests,
    callsBy: ({ user }) => requests.filter(({ userId }) => userId === user),
    next: () => waiting.take(),
    auto: (name, result) => void results.set(name, result),
  };
}
