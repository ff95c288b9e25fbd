import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { completed, configOf, failed, modelTable, runBinary, startScene, startScriptedModel } from "./scene.ts";
import { overHttp, overStdio } from "./servers.ts";

const SERVE = ["serve", "--listen", "127.0.0.1:0"];

/** A zombie, which a container without an init keeps, does not count. */
function isRunning(pid) {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,stat="], { encoding: "utf8" });
  return new RegExp(`^\\s*${pid} +[^Z ]`, "m").test(rows);
}

test("a server that is down or silent at start-up is reported, and is picked up later", async () => {
  const [model, box] = await Promise.all([startScriptedModel(), overHttp(["search"])]);
  box.crash();
  const servers = { box: box.keys, silent: 'command = ["sleep", "60"]\nstartup_wait = "100ms"' };
  const binary = runBinary(SERVE, configOf(servers) + modelTable(model));
  const user = await binary.signIn(model);
  expect(binary.output()).toMatch(/is unavailable.*server="box"/);
  expect(binary.output()).toMatch(/has not answered yet.*server="silent"/);
  expect(await user.offered()).toEqual([]);

  box.recover();
  await expect.poll(binary.output).toMatch(/is connected.*server="box"/);
  expect(await user.offered()).toEqual(["search"]);
});

test("a program that dies in a call gives an unknown outcome, and comes back without the call", async () => {
  const box = overStdio(["die", "search"]);
  const scene = await startScene(configOf({ box: `${box.keys}\nauto_approve = ["die", "search"]` }));
  expect(await scene.call("die")).toEqual(failed(/outcome is unknown/));
  await expect.poll(box.pids).toHaveLength(2);
  expect(await scene.call("search")).toEqual(completed("program ran search"));
  expect(box.journal()).toEqual(["die", "search"]);
  expect(box.pids()).toHaveLength(2);
});

test("an endpoint that dies in a call gives an unknown outcome, runs none while down, and comes back", async () => {
  const box = await overHttp(["work", "search"]);
  const scene = await startScene(configOf({ box: `${box.keys}\nauto_approve = ["work", "search"]` }));
  const working = await scene.begin("work");
  await expect.poll(working.progress).toBeTruthy();
  box.crash();
  expect(await working.result()).toEqual(failed(/outcome is unknown/));
  expect(await scene.call("search")).toEqual(failed(/did not run/));

  await box.setTools(["search", "upgraded"]);
  box.recover();
  expect(await scene.call("search")).toEqual(completed("endpoint ran search"));
  expect(scene.lastOffered()).toEqual(["search", "upgraded"]);

  // A restart between two calls leaves nothing but a session that the server does not know.
  box.crash();
  box.recover();
  expect(await scene.call("search")).toEqual(completed("endpoint ran search"));
  expect(box.journal()).toEqual(["work", "search", "search"]);
});

test("a call that our own crash cuts short is not sent again", async () => {
  const box = await overHttp(["work"]);
  const scene = await startScene(configOf({ box: `${box.keys}\nauto_approve = ["work"]` }));
  const working = await scene.begin("work");
  await expect.poll(working.progress).toBeTruthy();
  await scene.restart();
  expect((await working.result()).text).toMatch(/unknown/);
  expect(box.journal()).toEqual(["work"]);
});

test.each(["SIGKILL", "SIGTERM"])("a stubborn program behind a launcher ends with the server on %s", async (signal) => {
  const box = overStdio([], { stubborn: true, launcher: ["sh", "-c", '"$@"; exit', "sh"] });
  const scene = await startScene(configOf({ box: box.keys }));
  const [pid] = box.pids();
  expect(isRunning(pid)).toBe(true);
  await scene.server.kill(signal);
  await expect.poll(() => isRunning(pid), { interval: 200 }).toBe(false);
});

test("a program gets only the named environment, and its standard error neither blocks it nor is logged", async () => {
  const model = await startScriptedModel();
  const { keys } = overStdio(["environment", "shout"]);
  const box = `${keys}\nenv = { DOCS_KEY = "\${GIVEN}" }\nauto_approve = ["environment", "shout"]`;
  const env = { GIVEN: "given", MODEL_KEY: "private" };
  const binary = runBinary(SERVE, configOf({ box }) + modelTable(model), { env });
  const user = await binary.signIn(model);

  const { HOME, LANG, LC_ALL, LOGNAME, PATH, SHELL, TMPDIR, TZ, USER, ...rest } = JSON.parse(
    (await user.call("environment")).text,
  );
  expect([PATH, rest]).toEqual([process.env.PATH, { DOCS_KEY: "given" }]);
  expect(await user.call("shout", { words: "my diary" })).toEqual(completed("Shouted."));
  expect(binary.output()).not.toContain("my diary");
});
