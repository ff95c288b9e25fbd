// The two ways a user talks to a server under test. Each `connect` gives one user a `turn(text)`
// that resolves once the reply's last token has arrived and the server has ended the turn.
import { createHmac } from "node:crypto";
import { Agent, request } from "node:http";

const agent = new Agent({ keepAlive: true });

export function jwt(secret, user, lifetimeSeconds = 3600) {
  const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const body = `${part({ alg: "HS256", typ: "JWT" })}.${part({ sub: user, exp: Math.floor(Date.now() / 1000) + lifetimeSeconds })}`;
  return `${body}.${createHmac("sha256", secret).update(body).digest("base64url")}`;
}

function open(port, path, headers, body) {
  return new Promise((resolve, reject) => {
    const options = {
      host: "127.0.0.1",
      port,
      path,
      agent,
      method: body ? "POST" : "GET",
      headers: { "content-type": "application/json", ...headers },
    };
    request(options, (response) =>
      response.statusCode < 300 ? resolve(response) : reject(new Error(`${path}: HTTP ${response.statusCode}`)),
    )
      .on("error", reject)
      .end(body && JSON.stringify(body));
  });
}

/** Reads one reply off the wire: counts bytes, times each new timestamp token, notices the end. */
function reader(tally) {
  let [tail, newest, ended] = ["", 0, false];
  return (bytes) => {
    const now = Number(process.hrtime.bigint() / 1000n);
    const text = tail + bytes.latin1Slice();
    tally.bytes += bytes.length;
    for (const [, stamp] of text.matchAll(/~(\d{6,})~/g)) {
      if (Number(stamp) <= newest) continue;
      newest = Number(stamp);
      tally.delays.push(now - newest);
    }
    ended ||= text.includes("~END~");
    tail = text.slice(-32);
    return { ended, idle: ended && /"status": ?"idle"/.test(text) };
  };
}

/** A peer: `POST /chat {id, text}` answers with the stream. */
export async function connectPeer({ port }, user, tally) {
  const turn = async (text) => {
    const read = reader(tally);
    let ended = false;
    for await (const bytes of await open(port, "/chat", {}, { id: user, text })) ({ ended } = read(bytes));
    if (!ended) throw new Error("the reply ended before its last token");
  };
  return { turn, close() {} };
}

/** Throughline: one event stream for the session, and `POST /v1/messages` for each turn. */
export async function connectThroughline({ port, secret }, user, tally) {
  const headers = { authorization: `Bearer ${jwt(secret, user)}` };
  const events = await open(port, "/v1/events", headers);
  let listen = () => {};
  events.on("data", (bytes) => listen(bytes)).on("error", () => {});
  const turn = async (content) => {
    const read = reader(tally);
    const done = new Promise((resolve) => (listen = (bytes) => read(bytes).idle && resolve()));
    (await open(port, "/v1/messages", headers, { conversationId: user, content })).resume();
    await done;
  };
  return { turn, close: () => events.destroy() };
}
