import { readFileSync } from "node:fs";
import {
  assertUnionType,
  buildSchema,
  type GraphQLFormattedError,
  type GraphQLOutputType,
  getNamedType,
  isObjectType,
} from "graphql";
import { type Client, type ClientOptions, createClient } from "graphql-ws";
import type { AgentEvent } from "throughline";
import type { Driver } from "./driver.ts";
import { type Connect, openEventTab } from "./event-tab.ts";
import { replaceReply } from "./plain.ts";
import { type Access, webSocketFrom } from "./wires.ts";

export const schema = buildSchema(readFileSync(new URL("../../docs/schema.graphql", import.meta.url), "utf8"));

const members = assertUnionType(schema.getType("AgentConversationEvent")).getTypes();

/** A selection of every field of a type, all the way down, but for the one called `except`. */
function everything(type: GraphQLOutputType, except?: string): string {
  const named = getNamedType(type);
  if (!isObjectType(named)) return "";
  const fields = Object.values(named.getFields()).filter(({ name }) => name !== except);
  return `{ ${fields.map((field) => `${field.name} ${everything(field.type)}`).join(" ")} }`;
}

/** The subscription to every field of every event. */
export function allEvents(deltas: "plain" | "merged"): string {
  const except = deltas === "plain" ? "streamingDelta" : undefined;
  const fragments = members.map((member) => `... on ${member.name} ${everything(member, except)}`);
  return `subscription { subscribeAgentEvents { ${fragments.join(" ")} } }`;
}

/** The query or mutation for a command's WebSocket name, with a variable for each argument. */
export function operationFor(command: string): string {
  const name = command.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  const query = schema.getQueryType()?.getFields()[name];
  const field = query ?? schema.getMutationType()?.getFields()[name];
  if (!field) throw new Error(`The schema has no ${name}.`);
  const list = (items: string[]) => (items.length ? `(${items.join(", ")})` : "");
  const variables = list(field.args.map(({ name, type }) => `$${name}: ${type}`));
  const args = list(field.args.map(({ name }) => `${name}: $${name}`));
  return `${query ? "query" : "mutation"} ${variables} { answer: ${name}${args} ${everything(field.type)} }`;
}

/** GraphQL gives null for a field that the JSON protocol leaves out. */
export const withoutNulls = (value: unknown): unknown =>
  JSON.parse(JSON.stringify(value, (_, field) => field ?? undefined));

export const refusalIn = ([error]: readonly GraphQLFormattedError[]): Error =>
  new Error(`${error?.extensions?.code}: ${error?.message}`);

/** Resolves once the server has acknowledged the connection. The client does not retry. */
export function openSocket({ url, token, origin }: Access, options: Partial<ClientOptions> = {}): Promise<Client> {
  return new Promise((resolve, reject) => {
    const client = createClient({
      url: `${url.replace("http", "ws")}/v1/graphql`,
      webSocketImpl: webSocketFrom(origin),
      connectionParams: { token },
      lazy: false,
      retryAttempts: 0,
      onNonLazyError(cause) {
        const { error, code, reason } = cause as ErrorEvent & CloseEvent;
        reject(error ?? new Error(`Closed with ${code}: ${reason}`));
      },
      ...options,
    });
    client.on("connected", () => resolve(client));
  });
}

function overGraphqlWs(access: Access, deltas: "plain" | "merged"): Connect {
  return async (receive) => {
    const client = await openSocket(access);
    const query = allEvents(deltas);
    client.subscribe<{ subscribeAgentEvents: AgentEvent }>(
      { query },
      { next: ({ data }) => data && receive(data.subscribeAgentEvents), error() {}, complete() {} },
    );
    return {
      async command(name, variables) {
        for await (const { data, errors } of client.iterate({ query: operationFor(name), variables })) {
          if (errors) throw refusalIn(errors);
          return data?.answer;
        }
      },
      close: () => client.dispose(),
    };
  };
}

export const graphqlRefusals = { expiredToken: /Closed with 4403/, foreignOrigin: /response: 403/ };

export const graphqlWs: Driver = {
  name: "GraphQL, graphql-ws",
  open: (tab) => openEventTab(tab.conversationId, overGraphqlWs(tab, "plain")),
  refusals: graphqlRefusals,
};

export const graphqlWsMerged: Driver = {
  name: "GraphQL with merged deltas, graphql-ws",
  open: (tab) => openEventTab(tab.conversationId, overGraphqlWs(tab, "merged"), replaceReply),
  refusals: graphqlRefusals,
};
