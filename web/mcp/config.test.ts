import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { inCheckout } from "../testing/index.ts";
import { completed, configOf, runBinary, startScriptedModel } from "./scene.ts";
import { overHttp, overStdio, scratchDirectory } from "./servers.ts";

const ADDRESS = 'url = "http://127.0.0.1/mcp"';

test.each([
  ["[mcp.a]", "1: mcp.a: give either `command` or `url`"],
  [`[mcp.a]\ncommand = ["x"]\n${ADDRESS}`, "1: mcp.a: give either `command` or `url`"],
  ["[mcp.a]\ncommand = []", "2: mcp.a.command: it must begin with a program"],
  ['[mcp.a]\ncommand = ["x"]\nautoapprove = []', "3: autoapprove: unknown field"],
  ['[mcp.a]\ncommand = ["x"]\nheaders = { A = "b" }', "1: mcp.a: `headers`, `user_header` and `claim_headers` need"],
  ['[mcp.a]\ncommand = ["x"]\nenv = { "A=B" = "c" }', "3: mcp.a.env: a variable's name"],
  [`[mcp.a]\n${ADDRESS}\nenv = { A = "b" }`, "1: mcp.a: `env` needs a `command`"],
  ['[mcp.a]\nurl = "localhost:3000"', "2: mcp.a.url: it must be a URL"],
  [
    `[mcp.a]\n${ADDRESS}\nheaders = { X-Throughline-User = "root" }`,
    "3: mcp.a.headers: the header `X-Throughline-User` is set",
  ],
  [
    `[mcp.a]\n${ADDRESS}\nclaim_headers = { Mcp-Session-Id = "sid" }`,
    "3: mcp.a.claim_headers: the header `Mcp-Session-Id` is the",
  ],
  [`[mcp.a]\n${ADDRESS}\nuser_header = 1`, "3: mcp.a.user_header: it must be a name, or false"],
  [`\n[mcp.a__b]\n${ADDRESS}`, "2: mcp.a__b: a server's name must be"],
  [`[mcp.a]\n${ADDRESS}\n[agents.default]\nmcp = ["b"]`, "4: there is no [mcp.b]; there is: a"],
  [
    `[mcp.a]\n${ADDRESS}\n[agents.default]\nmcp = ["a", "a"]`,
    "3: agents.default: middleware `mcp`: the server `a` is given",
  ],
])("a mistake is named with its file and line: %j", async (config, message) => {
  const { code, output } = await runBinary(["check"], config).ended;
  expect(output).toContain(`throughline.toml:${message}`);
  expect(code).toBe(1);
});

test("check tries each server, and says what is wrong with it", async () => {
  const [good, down] = await Promise.all([overHttp(["search"]), overHttp([])]);
  down.crash();
  expect(await runBinary(["check"], configOf({ good: good.keys })).ended).toEqual({
    code: 0,
    output: expect.stringContaining("ok      mcp good"),
  });

  const tooMany = Array.from({ length: 1025 }, (_, index) => `tool${index}`);
  const servers = {
    down: down.keys,
    endless: overStdio([], { endless: true }).keys,
    exits: 'command = ["sh", "-c", "echo Set DOCS_KEY >&2; exit 7"]',
    huge: (await overHttp(tooMany, { pageSize: 500 })).keys,
    missing: 'command = ["./nothing"]',
    misspelt: `${good.keys}\nauto_approve = ["serach"]`,
  };
  const { code, output } = await runBinary(["check"], configOf(servers)).ended;
  expect(output).toContain("Set DOCS_KEY");
  expect(output).not.toContain("url-secret");
  expect(output.split("\n").filter((line) => line.startsWith("FAILED"))).toEqual([
    expect.stringMatching(/^FAILED {2}mcp down: (?!.*url-secret).*connection/i),
    "FAILED  mcp endless: its list of tools did not end within 1024 pages",
    "FAILED  mcp exits: its process ended (exit status: 7)",
    expect.stringContaining("mcp huge: its list is over the limit"),
    expect.stringContaining("mcp missing: cannot run `./nothing`: No such file"),
    'FAILED  mcp misspelt: `auto_approve` names "serach", which is not one of its tools',
  ]);
  expect(code).toBe(1);
});

test("the example reads notes freely, and writes one once that is approved", async () => {
  const [model, directory] = [await startScriptedModel(), scratchDirectory()];
  const notes = join(directory, "notes");
  mkdirSync(notes);
  writeFileSync(join(notes, "shopping.md"), "Milk");
  // So that npx finds the server installed, and downloads nothing.
  symlinkSync(inCheckout("web/node_modules"), join(directory, "node_modules"));
  writeFileSync(join(directory, ".npmrc"), "offline=true");
  const config = readFileSync(inCheckout("examples/mcp-agent/throughline.toml"), "utf8");
  const args = ["serve", "--listen", "127.0.0.1:0", "--model", "openai-compatible:stand-in", "--base-url", model.url];
  const user = await runBinary(args, config, { directory, env: { NOTES_DIR: notes } }).signIn(model);

  const path = join(notes, "shopping.md");
  expect(await user.call("read_text_file", { path })).toEqual(completed("Milk"));
  expect(user.lastOffered()).toHaveLength(6);
  const writing = await user.begin("write_file", { path, content: "Milk and eggs" });
  await writing.pending();
  expect(readFileSync(path, "utf8")).toBe("Milk");
  await writing.decide("approve");
  expect(readFileSync(path, "utf8")).toBe("Milk and eggs");
});
