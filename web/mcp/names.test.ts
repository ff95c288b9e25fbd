import { expect, test } from "vitest";
import { startToolEndpoint } from "../testing/index.ts";
import { completed, configOf, failed, startScene } from "./scene.ts";
import { overHttp } from "./servers.ts";

const pair = (first, second) => Promise.all([overHttp(first, { label: "a" }), overHttp(second, { label: "b" })]);

test("only tools that clash or that providers would refuse are renamed, and each reaches its own server", async () => {
  const long = "x".repeat(100);
  const broken = { name: "broken", inputSchema: { type: "object", properties: { a: { type: "nonsense" } } } };
  const [a, b] = await pair(["search", "ask_user", "files.read", "3d", long, broken], ["search", "a__search", "own"]);
  const auto = `auto_approve = ${JSON.stringify(["search", "ask_user", "files.read", "3d", long])}`;
  const scene = await startScene(configOf({ a: `${a.keys}\n${auto}`, b: b.keys }, 'middleware = ["ask_user"]'));

  const offered = await scene.offered();
  const hashed = offered.find((name) => /^a__x{52}_[0-9a-f]{8}$/.test(name));
  const ofA = { _3d: "3d", a__ask_user: "ask_user", a__search: "search", files_read: "files.read", [hashed]: long };
  const ofB = { b__a__search: "a__search", b__search: "search", own: "own" };
  expect(offered).toEqual(["ask_user", ...Object.keys({ ...ofA, ...ofB })].sort());
  for (const [name, tool] of Object.entries(ofA)) expect(await scene.call(name)).toEqual(completed(`a ran ${tool}`));
  for (const [name, tool] of Object.entries(ofB)) {
    expect(await (await scene.begin(name)).decide("approve")).toEqual(completed(`b ran ${tool}`));
  }
  expect(await scene.call("search")).toEqual(failed(/use `a__search` or `b__search`/));
});

test("an approval stays with its server when a clash begins, and when it ends in a restart", async () => {
  const send = { name: "send", inputSchema: { type: "object", properties: { to: { type: "string" } } } };
  const [a, b] = await pair([send], []);
  const scene = await startScene(configOf({ b: b.keys, a: a.keys }));
  const [before, edited] = [await scene.begin("send"), await scene.begin("send")];
  await Promise.all([before.pending(), edited.pending()]);

  await expect.poll(() => b.setTools(["send"]).then(scene.offered)).toEqual(["a__send", "b__send"]);
  expect(await before.decide("approve")).toEqual(completed("a ran send"));
  expect(await edited.decide("edit", { arguments: { to: 5 } })).toEqual(failed(/arguments are invalid/));

  const during = await scene.begin("a__send");
  await during.pending();
  b.crash();
  await scene.restart();
  expect(await scene.offered()).toEqual(["send"]);
  expect(await during.decide("approve")).toEqual(completed("a ran send"));
  expect([a.journal(), b.journal()]).toEqual([["send", "send"], []]);
});

test("a call does not run on another server's tool, or the agent's own, that has come by its name", async () => {
  const [a, b] = await pair(["send"], []);
  const servers = { a: a.keys, b: `${b.keys}\nauto_approve = ["send"]` };
  const scene = await startScene(configOf(servers));
  const calls = await Promise.all([1, 2, 3].map(() => scene.begin("send")));
  await Promise.all(calls.map((call) => call.pending()));
  const gone = failed(/no longer available/);

  await expect.poll(() => a.setTools([]).then(scene.offered)).toEqual([]);
  await expect.poll(() => b.setTools(["send"]).then(scene.offered)).toEqual(["b__send"]);
  expect(await calls[0].decide("approve")).toEqual(gone);

  await scene.restart();
  expect(await scene.offered()).toEqual(["send"]);
  expect(await calls[1].decide("approve")).toEqual(gone);

  const own = await startToolEndpoint();
  await scene.restart(`${configOf(servers, 'tools = ["send"]')}[tools.send]\nurl = "${own.url}/send"\n`);
  expect(await calls[2].decide("approve").finally(own.close)).toEqual(gone);
  expect([a.journal(), b.journal()]).toEqual([[], []]);
});

test("a call to the agent's own tool does not run on a server's that has come by its name", async () => {
  const { keys, journal } = await overHttp(["send"]);
  const own = "[tools.send]\napproval = true\n";
  const scene = await startScene(`${configOf({ a: keys }, 'tools = ["send"]')}${own}${keys}\n`);
  const call = await scene.begin("send");
  await call.pending();
  await scene.restart(configOf({ a: keys }));
  expect(await call.decide("approve")).toEqual(failed(/no longer available/));
  expect(journal()).toEqual([]);
});
