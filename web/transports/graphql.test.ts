// The schema and GraphQL over HTTP. The scenarios cover the chat itself.
import {
  buildClientSchema,
  execute,
  getIntrospectionQuery,
  getNamedType,
  isObjectType,
  lexicographicSortSchema,
  parse,
  printSchema,
  validate,
} from "graphql";
import { describe, expect, test } from "vitest";
import { seeded } from "../testing/index.ts";
import { allEvents, operationFor, schema, withoutNulls } from "./graphql.ts";
import { COOKIE, startWorld } from "./world.ts";

const world = await startWorld();
const MODERN = { accept: "application/graphql-response+json" };

async function request({ url, token }, { search = "", headers, ...init }) {
  const response = await fetch(`${url}/v1/graphql${search}`, {
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }), ...headers },
    ...init,
  });
  return { status: response.status, headers: response.headers, ...(await response.json()) };
}

const post = (person, query, variables, headers) =>
  request(person, { method: "POST", body: JSON.stringify({ query, variables }), headers });
const get = (person, params, headers) => request(person, { search: `?${new URLSearchParams(params)}`, headers });
const command = async (person, name, variables) => (await post(person, operationFor(name), variables)).data.answer;
const refusal = (code, message = "") => ({
  errors: expect.arrayContaining([
    expect.objectContaining({
      message: expect.stringContaining(message),
      extensions: expect.objectContaining({ code }),
    }),
  ]),
});
const times = (count, text) => Array.from({ length: count }, (_, index) => text(index)).join(" ");

/** A user whose conversation `a` has had one turn. */
async function chatted(content = "Hello") {
  const person = await world.newUser();
  world.model.auto((reply) => reply.text("Hi.").end({ inputTokens: 2 ** 40 }));
  await command(person, "send_message", { conversationId: "a", content });
  await expect.poll(() => world.snapshot(person, "a")).toMatchObject({ status: "idle" });
  return person;
}

describe("the schema", () => {
  test("introspection, with all that graphql-js asks for, gives the schema in the docs", async () => {
    const options = { specifiedByUrl: true, directiveIsRepeatable: true, inputValueDeprecation: true };
    const { data } = await post(await world.newUser(), getIntrospectionQuery(options));
    const types = (whole) => printSchema(lexicographicSortSchema(whole)).replace(/^.*?(?=type Acknowledgement)/s, "");
    expect(types(buildClientSchema(data))).toBe(types(schema));
    expect(types(schema)).toContain("union AgentConversationEvent");
  });

  test("every field of every event can be selected at once, with no alias", () => {
    expect(validate(schema, parse(allEvents("merged")))).toEqual([]);
  });
});

describe("results", () => {
  test("the queries give what the HTTP routes do, with 64-bit numbers and any text whole", async () => {
    const person = await chatted('"\\ \u0000 \u2028 好 🙂 }]');
    for (const [name, path] of [
      ["me", "me"],
      ["conversations", "conversations"],
      ["conversation", "conversations/a"],
      ["messages", "conversations/a/messages"],
    ]) {
      const plain = await fetch(`${person.url}/v1/${path}`, { headers: { authorization: `Bearer ${person.token}` } });
      const answer = await command(person, name, { conversationId: "a" });
      expect(withoutNulls(answer)).toEqual(withoutNulls(await plain.json()));
    }
    const { messages, hasMore } = await command(person, "messages", { conversationId: "a", limit: 1 });
    expect([hasMore, messages[0].usage.inputTokens]).toEqual([true, 2 ** 40]);
  });

  test("random selections give what graphql-js makes of the same data", async () => {
    const person = await chatted();
    const rootValue = { conversation: await world.snapshot(person, "a") };
    const random = seeded(1);
    const pick = (items) => items[random(items.length)];
    const directive = () => pick(["", "", "", "@skip(if: $yes)", "@include(if: $yes)", "@include(if: false)"]);
    function selection(type, depth) {
      const { name, type: declared } = pick(Object.values(type.getFields()));
      const inner = getNamedType(declared);
      const field = () => `${name} ${directive()} ${isObjectType(inner) ? selections(inner, depth + 1) : ""}`;
      const fragment = (on) => (depth > 2 ? "__typename" : `... ${on} ${directive()} ${selections(type, depth + 1)}`);
      const union = () =>
        `... on AgentConversationEvent { ... on AgentEvent { seq } ... on AgentUsageEvent { epoch } }`;
      const ways = [field, field, () => `x_${name}: ${field()}`, () => fragment(""), () => fragment(`on ${type}`)];
      return pick(type.getInterfaces().length ? [...ways, union] : ways)();
    }
    const selections = (type, depth) => `{ ${times(pick([2, 3, 4]), () => selection(type, depth))} }`;

    for (let round = 0; round < 60; round++) {
      const query = `query ($yes: Boolean = true) { __typename @skip(if: $yes) conversation(conversationId: "a") { ...F } }
        fragment F on AgentSnapshotEvent { ... ${selections(schema.getType("AgentSnapshotEvent"), 0)}
          messages ${selections(schema.getType("Message"), 1)} }`;
      const { data, errors } = await post(person, query);
      // As text, since the order of fields counts.
      expect(JSON.stringify({ errors, data }), query).toBe(
        JSON.stringify(execute({ schema, document: parse(query), rootValue })),
      );
    }
  });

  test("mutations run in order, and a refusal makes only its own field null", async () => {
    const person = await chatted();
    const answer = await post(
      person,
      `mutation { one: rename(conversationId: "a", title: "One") { conversationId status }
        missing: retry(conversationId: 7) { status }
        two: rename(conversationId: "a", title: "Two") { __typename } }`,
    );
    expect(answer).toMatchObject({
      status: 200,
      data: { one: { conversationId: "a", status: "accepted" }, missing: null, two: { __typename: "Acknowledgement" } },
      errors: [
        {
          path: ["missing"],
          locations: [{ line: 2, column: 9 }],
          extensions: { code: "unknown_conversation", status: 404 },
        },
      ],
    });
    expect((await world.snapshot(person, "a")).title).toBe("Two");
  });

  test("literals may hold JSON, variables, and any number of brackets in strings and comments", async () => {
    const person = await chatted();
    const brackets = "{[(".repeat(40);
    const query = `mutation ($n: JSON) { # "${brackets}
      sendMessage(conversationId: "b", content: """\\ "${brackets}" """, whenBusy: reject,
        meta: { list: [1.5, $n, null], text: "\\"${brackets}\\\\" }) { status } }`;
    expect((await post(person, query, { n: { "a b": true } })).errors).toBeUndefined();
    expect((await world.snapshot(person, "b")).messages[0]).toMatchObject({
      content: `\\ "${brackets}" `,
      meta: { list: [1.5, { "a b": true }, null], text: `"${brackets}\\` },
    });
  });
});

describe("HTTP", () => {
  test("GET takes a query with its variables, from a cookie too, and never a mutation", async () => {
    const person = await chatted();
    const query = `query Q($id: ID!) { conversation(conversationId: $id) { status } }
      mutation M($id: ID!) { delete(conversationId: $id) { status } }`;
    const params = { query, variables: '{"id":"a"}' };
    const read = await get(
      { url: person.url },
      { ...params, operationName: "Q" },
      { cookie: `${COOKIE}=${person.token}` },
    );
    expect([read.data, read.headers.get("cache-control")]).toEqual([{ conversation: { status: "idle" } }, "no-store"]);
    const write = await get(person, { ...params, operationName: "M" });
    expect(write).toMatchObject({ status: 405, ...refusal("method_not_allowed") });
    expect(write.headers.get("allow")).toBe("POST");
    expect(await world.snapshot(person, "a")).not.toBeNull();
  });

  test("not even introspection works without a token, or from a foreign origin", async () => {
    const person = await world.newUser();
    const query = "{ __schema { queryType { name } } }";
    expect(await post({ url: person.url }, query)).toMatchObject({ status: 401, ...refusal("unauthorized") });
    expect(await post(person, query, {}, { origin: world.origins.foreign })).toMatchObject({ status: 403 });
  });

  test("a wrong document is a 200 for a client that asks for plain JSON, and a 4xx for one that can read that", async () => {
    const person = await world.newUser();
    const [legacy, modern] = [await post(person, "{ you }"), await post(person, "{ you }", {}, MODERN)];
    expect([legacy.status, legacy.headers.get("content-type")]).toEqual([200, "application/json"]);
    expect([modern.status, modern.headers.get("content-type")]).toEqual([422, MODERN.accept]);
    expect(modern.errors).toEqual(legacy.errors);
  });

  test.each([
    ["application/graphql-response+json,application/json;q=0.9", MODERN.accept],
    ["application/json; charset=utf-8, Application/GraphQL-Response+JSON; charset=utf-8", MODERN.accept],
    ["application/json, application/graphql-response+json;q=0.5", "application/json"],
    ["*/*, application/graphql-response+json; q=0", "application/json"],
  ])("a client that accepts %s gets %s", async (accept, type) => {
    const { headers } = await post(await world.newUser(), "{ __typename }", {}, { accept });
    expect(headers.get("content-type")).toBe(type);
  });

  test.each([
    ["text that is not JSON", "{", 400, "malformed"],
    ["no query", "{}", 400, "malformed"],
    ["variables that are no object", '{"query":"{ __typename }","variables":[]}', 400, "malformed"],
    ["extensions that are no object", '{"query":"{ __typename }","extensions":[]}', 400, "malformed"],
    ["a list of operations", '[{"query":"{ __typename }"}]', 400, "malformed"],
    ["more than the limit", JSON.stringify({ query: " ".repeat(4 << 20) }), 413, "too_large"],
  ])("a body with %s is refused", async (_, body, status, code) => {
    expect(await request(await world.newUser(), { method: "POST", body })).toMatchObject({ status, ...refusal(code) });
  });
});

describe("a document is refused whole", () => {
  const SEND = 'sendMessage(conversationId: "a", content: "Hello")';
  const mutation = (rest, variables = "") => `mutation ${variables} { ${SEND} { status } ${rest} }`;
  const meta = (value) => `b: sendMessage(content: "Hello", meta: ${value}) { status }`;
  const nest = (depth, inside = "") => `${"[".repeat(depth)}${inside}${"]".repeat(depth)}`;
  const doubling = times(28, (n) => `fragment F${n} on Mutation { ...F${n + 1} ...F${n + 1} }`);
  const lists = (depth) => (depth ? `fields { type { ${lists(depth - 1)} } }` : "name");

  test.each([
    ["a syntax error", mutation("}"), "malformed", "expected"],
    ["an unclosed string", mutation('"""'), "malformed", "not closed"],
    ["a block string that the parser would change", mutation(meta('"""a\\"""b"""')), "malformed", "variable"],
    ["a number that is too large", mutation(meta("1e999")), "malformed", "number"],
    ["an unknown field", mutation("explode"), "invalid_value", "explode"],
    ["a missing argument", mutation("cancel { status }"), "invalid_value", "conversationId"],
    ["one key for two commands", mutation(`... on Mutation { ${meta(1).slice(3)} }`), "invalid_value", "sendMessage"],
    ["a required variable left out", mutation(meta("$m"), "($m: JSON!)"), "invalid_value", "$m"],
    ["a variable of an unknown type", mutation(meta("$m"), "($m: [Nope] = [1])"), "invalid_value", "Nope"],
    ["an unused fragment", `${mutation("")} fragment F on Me { tour }`, "invalid_value", "never used"],
    ["two operations and no name", `${mutation("", "A")} ${mutation("", "B")}`, "invalid_value", "operationName"],
    ["a subscription", allEvents("plain"), "invalid_value", "WebSocket"],
    ["deep brackets", mutation(meta(nest(100_000))), "too_large", "32 deep"],
    ["a fragment that spreads itself", `${mutation("...F")} fragment F on Mutation { ...F }`, "too_large", "itself"],
    ["fragments that double", `${mutation("...F0")} ${doubling}`, "too_large", "complexity"],
    ["introspection that goes round", `{ __schema { types { ${lists(6)} } } }`, "too_large", "complexity"],
    ["too many tokens", mutation(meta(`[${"1 ".repeat(30_000)}]`)), "too_large", "tokens"],
    ["a huge name", mutation(`${"a".repeat(129)}: __typename`), "too_large", "name"],
    ["too many commands", mutation(times(32, (n) => `a${n}: ${SEND} { status }`)), "too_large", "32 fields"],
    [
      "aliases that multiply",
      `{ conversation(conversationId: "a") { ${times(2, (n) => `m${n}: messages { a: content b: content content }`)} } }`,
      "too_large",
      "4 names",
    ],
    [
      "a large variable used often",
      mutation(meta("[$m $m $m $m $m]"), "($m: JSON)"),
      "too_large",
      "variable",
      "x".repeat(20_000),
    ],
    [
      "a deep variable in a deep literal",
      mutation(meta(nest(20, "$m")), "($m: JSON)"),
      "malformed",
      "64 deep",
      JSON.parse(nest(50)),
    ],
  ])("for %s", async (_, query, code, message, m = undefined) => {
    const person = await world.newUser();
    const answer = await post(person, query, { m });
    expect(answer).toMatchObject(refusal(code, message));
    expect(answer).not.toHaveProperty("data");
    expect(await world.snapshot(person, "a")).toBeNull();
  });
});
