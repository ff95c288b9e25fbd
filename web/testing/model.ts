// A chat-completions server that a test drives by hand, and that is as strict as a real provider.
import { createServer, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { type Listening, listen, Mailbox } from "./loopback.ts";

interface ChatRequest {
  model: string;
  messages: {
    role: string;
    content?: string | Part[] | null;
    tool_calls?: { id: string; function: { name: string; arguments: string } }[];
    tool_call_id?: string;
  }[];
  tools?: { function: { name: string } }[];
}

interface Part {
  type: string;
  text?: string;
  image_url?: { url?: string };
  file?: { filename?: string; file_data?: string };
}

/** An image or a PDF that was sent. A text file is part of its message's text. */
interface SeenFile {
  /** Only a PDF has one. */
  name: string | undefined;
  mediaType: string;
  data: Buffer;
}

/** How each type's bytes start, read as Latin-1. */
const SIGNATURES: Record<string, RegExp> = {
  "image/png": /^\x89PNG/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8/,
  "image/webp": /^RIFF.{4}WEBP/s,
  "application/pdf": /%PDF-/,
};

interface Call {
  name: string;
  /** An object, or raw JSON text. */
  arguments: object | string;
  id?: string;
}

export interface Model extends Listening {
  /** Every valid request so far. */
  requests: ChatRequest[];
  /** Why each invalid request got a 400. A test should end with none. */
  faults: string[];
  /** The next request that no one has taken. */
  next(): Promise<Reply>;
  /** Answers every later request with `script`, in place of `next`. Call it with nothing to go back. */
  auto(script?: (reply: Reply) => unknown): void;
}

/** One request, and the means to answer it piece by piece. */
export class Reply {
  readonly request: ChatRequest;
  /** Resolves when the response has ended or the server has hung up. */
  readonly closed: Promise<void>;
  readonly #response: ServerResponse;
  #calls = 0;

  constructor(request: ChatRequest, response: ServerResponse) {
    this.request = request;
    this.#response = response;
    this.closed = new Promise((resolve) => response.on("close", resolve));
  }

  /** The text of the request's last message. */
  get prompt(): string {
    return textOf(this.request.messages.at(-1)?.content);
  }

  /** The images and PDFs of all the request's messages, in order. */
  get files(): SeenFile[] {
    return this.request.messages.flatMap(({ content }) => partsOf(content).flatMap((part) => fileIn(part) ?? []));
  }

  get isOpen(): boolean {
    return !this.#response.closed;
  }

  /** Sends one chunk for each piece. */
  text(...pieces: string[]): this {
    for (const content of pieces) this.delta({ content });
    return this;
  }

  reasoning(text: string): this {
    return this.delta({ reasoning_content: text });
  }

  /** Starts a call. If its arguments are unfinished JSON text, `moreArguments` goes on with them. */
  call({ name, arguments: args, id = `call_${crypto.randomUUID()}` }: Call): this {
    const text = typeof args === "string" ? args : JSON.stringify(args);
    return this.delta({
      tool_calls: [{ index: this.#calls++, id, type: "function", function: { name, arguments: text } }],
    });
  }

  moreArguments(text: string): this {
    return this.delta({ tool_calls: [{ index: this.#calls - 1, function: { arguments: text } }] });
  }

  delta(delta: object): this {
    return this.event({ choices: [{ index: 0, delta, finish_reason: null }] });
  }

  /** Sends any object as an event, such as `{error: {message}}`. */
  event(data: object): this {
    if (!this.#response.headersSent) this.#response.writeHead(200, { "content-type": "text/event-stream" });
    this.#response.write(`data: ${JSON.stringify(data)}\n\n`);
    return this;
  }

  end({ finish = this.#calls ? "tool_calls" : "stop", inputTokens = 10, outputTokens = 5 } = {}): void {
    this.event({ choices: [{ index: 0, delta: {}, finish_reason: finish }] });
    this.event({ choices: [], usage: { prompt_tokens: inputTokens, completion_tokens: outputTokens } });
    this.#response.end("data: [DONE]\n\n");
  }

  /** Answers with an HTTP error, in place of a stream. */
  refuse(status: number, message: string): void {
    this.#response.writeHead(status, { "content-type": "application/json" });
    this.#response.end(JSON.stringify({ error: { message } }));
  }

  /** Closes the connection in mid-stream, after what was written. */
  hangUp(): void {
    // A response holds its writes until the next tick, and ending the socket sooner would drop them.
    setImmediate(() => this.#response.socket?.end());
  }
}

/** Starts the model. Its `url` is the `base_url` of an `openai-compatible` provider. */
export async function startModel(): Promise<Model> {
  const requests: ChatRequest[] = [];
  const faults: string[] = [];
  const waiting = new Mailbox<Reply>();
  let script: ((reply: Reply) => unknown) | undefined;
  const { url, close } = await listen(
    createServer({ noDelay: true }, async (incoming, response) => {
      // The body is cut short when a test kills the server.
      const request = (await json(incoming).catch(() => undefined)) as ChatRequest | undefined;
      if (!request) return;
      const reply = new Reply(request, response);
      const fault = faultIn(request);
      if (fault) {
        faults.push(fault);
        return reply.refuse(400, fault);
      }
      requests.push(request);
      if (script) script(reply);
      else waiting.put(reply);
    }),
  );
  return {
    url: `${url}/v1`,
    close,
    requests,
    faults,
    next: () => waiting.take(),
    auto(next) {
      script = next;
    },
  };
}

function faultIn({ messages }: ChatRequest): string | undefined {
  if (!messages?.length) return "there are no messages";
  const seen = new Set<string>();
  const unanswered = new Set<string>();
  for (const { role, content, tool_calls: calls = [], tool_call_id: answered = "" } of messages) {
    if (role === "tool" && !unanswered.delete(answered)) return `the result ${answered} has no call`;
    if (role !== "tool" && unanswered.size) break;
    const parts = partsOf(content);
    if (!calls.length && !parts.length && !textOf(content).trim()) return `a message from the ${role} is empty`;
    const fault = parts.map((part) => faultInPart(part, role)).find(Boolean);
    if (fault) return fault;
    for (const { id, function: called } of calls) {
      if (!id || seen.has(id)) return `the call id "${id}" is missing or repeated`;
      if (!isJsonObject(called.arguments)) return `the arguments of ${id} are not a JSON object`;
      seen.add(id);
      unanswered.add(id);
    }
  }
  return unanswered.size ? `no result follows the call ${[...unanswered].join(", ")}` : undefined;
}

function faultInPart(part: Part, role: string): string | undefined {
  if (part.type === "text") return part.text?.trim() ? undefined : "a text block is empty";
  const file = role === "user" ? fileIn(part) : undefined;
  if (!file) return `a ${part.type} part from the ${role} is not a file in a base64 data URL`;
  if ((part.type === "file") !== (file.mediaType === "application/pdf")) {
    return `a ${part.type} part cannot hold ${file.mediaType}`;
  }
  if (part.type === "file" && !file.name) return "a file has no filename";
  const matches = SIGNATURES[file.mediaType]?.test(file.data.toString("latin1", 0, 1024));
  return matches ? undefined : `a file's bytes are not ${file.mediaType}`;
}

function fileIn({ type, image_url: image, file }: Part): SeenFile | undefined {
  const url = { image_url: image?.url, file: file?.file_data }[type];
  const [, mediaType, base64 = ""] = url?.match(/^data:([^;]+);base64,(.*)$/) ?? [];
  const data = Buffer.from(base64, "base64");
  // Node skips what is not base64, so only a round trip shows that all of it was.
  return mediaType && data.toString("base64") === base64 ? { name: file?.filename, mediaType, data } : undefined;
}

function partsOf(content: ChatRequest["messages"][number]["content"]): Part[] {
  return Array.isArray(content) ? content : [];
}

function textOf(content: ChatRequest["messages"][number]["content"]): string {
  return Array.isArray(content) ? content.map(({ text }) => text).join("") : (content ?? "");
}

function isJsonObject(text: string): boolean {
  try {
    return JSON.parse(text)?.constructor === Object;
  } catch {
    return false;
  }
}
