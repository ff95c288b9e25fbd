// What a user gets: the tarball, unpacked outside the checkout.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import * as esbuild from "esbuild";
import * as vite from "vite";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { inCheckout, startStack } from "../../testing/index.ts";

const run = promisify(execFile);
const tool = (name) => inCheckout(`web/node_modules/.bin/${name}`);
const app = await mkdtemp(join(tmpdir(), "throughline-app-"));
const installed = join(app, "node_modules/throughline");
let tarball = "";

beforeAll(async () => {
  await run("npm", ["pack", "--pack-destination", app], { cwd: inCheckout("web/client") });
  tarball = join(app, (await readdir(app))[0]);
  await mkdir(installed, { recursive: true });
  await run("tar", ["-xzf", tarball, "-C", installed, "--strip-components=1"]);
  const { dependencies, peerDependencies } = JSON.parse(await readFile(join(installed, "package.json"), "utf8"));
  for (const name of [...Object.keys({ ...dependencies, ...peerDependencies }), "ws"]) {
    const source = [`web/client/node_modules/${name}`, `web/node_modules/${name}`].map(inCheckout).find(existsSync);
    await symlink(source, join(app, "node_modules", name));
  }
});
afterAll(() => rm(app, { recursive: true }));

test("the tarball has the licences and a README, and nothing else but the build", async () => {
  expect((await readdir(installed)).sort()).toEqual([
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "README.md",
    "dist",
    "package.json",
  ]);
  for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) {
    expect(await readFile(join(installed, name), "utf8")).toBe(await readFile(inCheckout(name), "utf8"));
  }
});

test("it passes publint", async () => {
  expect((await run(tool("publint"), ["run", tarball, "--strict"])).stdout).toContain("All good!");
});

test("its types resolve as ES modules", async () => {
  const { exports } = JSON.parse(await readFile(join(installed, "package.json"), "utf8"));
  const modules = Object.keys(exports).filter((entry) => exports[entry].types && !entry.endsWith(".css"));
  const { stdout } = await run(tool("attw"), [
    tarball,
    "--profile",
    "esm-only",
    "--no-definitely-typed",
    "--entrypoints",
    ...modules,
  ]);
  expect(stdout).toContain("throughline/react");
}, 120_000);

const external = ["react", "rxjs"];
const bundlers = {
  async esbuild(input) {
    const options = { bundle: true, minify: true, format: "esm", external, write: false };
    return (await esbuild.build({ entryPoints: [input], ...options })).outputFiles[0].text;
  },
  async Vite(input) {
    const build = { write: false, rolldownOptions: { input, external, preserveEntrySignatures: "strict" } };
    const { output } = await vite.build({ root: app, configFile: false, logLevel: "error", build });
    return output.map((chunk) => chunk.code).join("");
  },
};

test.for(Object.keys(bundlers))(
  "under %s, the client and its hooks are below 10,000 bytes gzipped, peers aside",
  async (bundler, { annotate }) => {
    const input = join(app, "everything.js");
    await writeFile(input, 'export * from "throughline"; export * from "throughline/react";');
    const code = await bundlers[bundler](input);
    const { length } = gzipSync(code);
    await annotate(`${length} bytes`);
    // The hooks and the SSE parser are both in what was measured.
    expect(code).toContain("useAgentSubscription");
    expect(code).not.toContain("eventsource-parser");
    expect(length).toBeLessThan(10_000);
  },
);

test.each([
  ["with no options", "", "{}", "ws"],
  ["over SSE where there is no WebSocket", "delete globalThis.WebSocket;", "{}", "events"],
  ["over the ws package", "", '{ WebSocket: (await import("ws")).default }', "ws"],
])("plain Node chats %s, and exits after close", async (_, setup, options, route) => {
  const { server, proxy, model, close } = await startStack();
  onTestFinished(close);
  model.auto((reply) => reply.text("hello").end());
  const script = `
    import "throughline/react";
    import "throughline/extras";
    import { createClient } from "throughline";
    ${setup}
    const client = createClient({ url: process.env.URL, token: process.env.TOKEN, ...${options} });
    const chat = client.conversation();
    chat.send("hi");
    chat.state$.subscribe(({ status, connection, messages }) => {
      if (status !== "idle" || connection !== "live") return;
      console.log(messages.at(-1).content);
      client.close();
    });`;
  const env = { ...process.env, URL: proxy.url, TOKEN: await server.token() };
  const { stdout } = await run(process.execPath, ["--input-type=module", "-e", script], {
    cwd: app,
    env,
    timeout: 12_000,
  });
  expect(stdout).toBe("hello\n");
  expect(proxy.requests).toContain(`GET /v1/${route}`);
});

test.each(["README.md", "docs/client.md", "web/client/README.md"])(
  "%s shows the type-checked chat, in under 25 lines",
  async (page) => {
    const example = await readFile(inCheckout("web/client/examples/chat.tsx"), "utf8");
    expect(await readFile(inCheckout(page), "utf8")).toContain(`\`\`\`tsx\n${example}\`\`\``);
    expect(example.trimEnd().split("\n").length).toBeLessThan(25);
  },
);
