// A TCP proxy that fails in the ways that networks do.
import { connect, createServer, type Socket } from "node:net";
import { type Listening, listen } from "./loopback.ts";

export interface TcpProxy extends Listening {
  /** The first line of each request so far, such as `GET /v1/ws`. */
  requests: string[];
  /** Resets every open connection. */
  cut(): void;
  /** Closes every open connection in good order. */
  closeCleanly(): void;
  /** Makes every open connection swallow bytes without closing. New ones work. */
  blackHole(): void;
  /** Resets every connection, new ones too, until `goOnline`. */
  goOffline(): void;
  goOnline(): void;
  /** Lets the next request whose first line matches through, and resets its connection in place of the answer. */
  dropAnswer(request: RegExp): Promise<void>;
  /** Keeps the next request whose first line matches from the server. Resolves with the function that lets it go. */
  holdRequest(request: RegExp): Promise<() => void>;
}

interface Link {
  client: Socket;
  server: Socket;
  swallows?: boolean;
  onAnswer?: () => void;
}

interface Trap {
  request: RegExp;
  spring(link: Link): void;
}

const REQUEST_LINE = /^([A-Z]+ \S+) HTTP\/1\.1\r\n/;

export async function startProxy(target: string): Promise<TcpProxy> {
  const { hostname, port } = new URL(target);
  const links = new Set<Link>();
  const traps: Trap[] = [];
  const requests: string[] = [];
  let offline = false;

  function reset({ client, server }: Link): void {
    // A socket that is already closing cannot be reset.
    if (client.writable) client.resetAndDestroy();
    else client.destroy();
    server.destroy();
  }

  function join(client: Socket): void {
    client.on("error", () => {});
    if (offline) return void client.resetAndDestroy();
    const server = connect({ host: hostname, port: Number(port), noDelay: true });
    const link: Link = { client, server };
    links.add(link);
    client.on("data", (bytes) => {
      const line = REQUEST_LINE.exec(bytes.toString("latin1", 0, 2048))?.[1];
      if (line) {
        requests.push(line);
        const index = traps.findIndex(({ request }) => request.test(line));
        if (index >= 0) traps.splice(index, 1)[0]?.spring(link);
      }
      if (!link.swallows) server.write(bytes);
    });
    server.on("data", (bytes) => {
      if (link.onAnswer) link.onAnswer();
      else if (!link.swallows) client.write(bytes);
    });
    client.on("close", () => {
      links.delete(link);
      server.destroy();
    });
    server.on("error", () => link.swallows || reset(link));
    server.on("end", () => link.swallows || client.end());
  }

  const cut = () => links.forEach(reset);
  return {
    ...(await listen(createServer({ noDelay: true }, join))),
    requests,
    cut,
    closeCleanly() {
      for (const { client, server } of links) {
        client.end();
        server.destroy();
      }
    },
    blackHole() {
      for (const link of links) link.swallows = true;
    },
    goOffline() {
      offline = true;
      cut();
    },
    goOnline() {
      offline = false;
    },
    dropAnswer: (request) =>
      new Promise((resolve) => {
        const spring = (link: Link) => {
          link.onAnswer = () => resolve(reset(link));
        };
        traps.push({ request, spring });
      }),
    holdRequest: (request) =>
      new Promise((resolve) => {
        const spring = ({ server }: Link) => {
          server.cork();
          resolve(() => server.uncork());
        };
        traps.push({ request, spring });
      }),
  };
}
