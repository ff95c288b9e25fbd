import { expect, test } from "./fixtures.ts";

test.use({ options: { tools: { locate: "browser = true", weather: "", broken: "", pay: "approval = true" } } });

test("going from X to Y and back in mid-reply draws nothing of X in Y", async ({ embed }) => {
  const tab = await embed({ id: "y" });
  const open = (id) => tab.page.evaluate((id) => window.openConversation(id), id);
  await tab.exchange("for y", "yyy");
  await open("x");
  await expect(tab.said).toHaveCount(0);
  const reply = (await tab.ask("for x")).text("xxx1");
  await expect(tab.replies).toHaveText(["xxx1"]);
  await tab.page.evaluate(() => {
    window.seen = new Set();
    const note = () => window.seen.add(document.querySelector("[role=log]").textContent);
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
  });
  await open("y");
  reply.text(" xxx2");
  await expect(tab.replies).toHaveText(["yyy"]);
  await tab.idle();
  await open("x");
  await expect(tab.replies).toHaveText(["xxx1 xxx2"]);
  reply.text(" xxx3").end();
  await expect(tab.replies).toHaveText(["xxx1 xxx2 xxx3"]);
  const seen = await tab.page.evaluate(() => [...window.seen]);
  expect(seen.some((text) => text.includes("yyy"))).toBe(true);
  expect(seen.filter((text) => text.includes("for y") && text.includes("xxx"))).toEqual([]);
  expect(tab.stack.proxy.requests.filter((line) => line === "GET /v1/ws")).toHaveLength(1);
});

test("with two tabs open, each browser tool call runs once", async ({ embed, stack }) => {
  const tabs = [await embed({ id: "a" }), await embed({ id: "a" })];
  await tabs[0].exchange("hello", "hi");
  await expect(tabs[1].replies).toHaveText(["hi"]);
  const reply = await tabs[0].ask("find them");
  for (const what of ["keys", "hat"]) reply.call({ name: "locate", arguments: { what } });
  reply.end();
  const next = await stack.model.next();
  expect(next.request.messages.slice(-2).map(({ content }) => content)).toEqual(["found keys", "found hat"]);
  next.text("Both found.").end();
  for (const tab of tabs) await expect(tab.button("locate Done")).toHaveCount(2);
  const ran = await Promise.all(tabs.map(({ page }) => page.evaluate(() => window.ran)));
  expect(
    ran
      .flat()
      .map(({ what }) => what)
      .sort(),
  ).toEqual(["hat", "keys"]);
});

test("a renderer draws its tool's calls, and one that throws gives way to the card", async ({
  embed,
  stack,
  faults,
}) => {
  const tab = await embed();
  for (const name of ["weather", "broken", "pay"]) stack.tools.auto(name, "sunny");
  const reply = await tab.ask("go");
  for (const name of ["weather", "broken", "pay", "constructor"]) {
    reply.call({ name, arguments: { city: "Oslo", amount: 5 } });
  }
  reply.end();
  await tab.button("Pay 5").click();
  await expect(tab.page.locator("output")).toHaveText("Oslo: sunny");
  await expect(tab.button(/ (Done|Failed)$/)).toHaveText(["broken Done", "pay Done", "constructor Failed"]);
  (await stack.model.next()).text("Done.").end();
  await tab.idle();
  for (const fault of faults.splice(0)) expect(fault).toContain("This renderer is broken");
});

test("a custom interrupt shows its payload, and takes JSON or a skip", async ({ embed }) => {
  const call = { callId: "c", name: "seat", displayText: "Pick a seat", arguments: {}, status: "interrupted" };
  const interrupt = { callId: "c", name: "seat", kind: "custom", data: { free: ["1A"] } };
  const tab = await embed({ card: JSON.stringify({ call, interrupt }) });
  await expect(tab.card(/Pick a seat/)).toContainText('"1A"');
  await tab.page.getByRole("textbox").fill("1A");
  await tab.button("Answer").click();
  await expect(tab.page.getByRole("alert")).toContainText("not valid JSON");
  await tab.page.getByRole("textbox").fill('{"seat": "1A"}');
  await tab.button("Answer").click();
  await tab.button("Skip").click();
  expect(await tab.page.evaluate(() => window.ran)).toEqual([
    { callId: "c", data: { seat: "1A" } },
    { callId: "c", skip: true },
  ]);
});

test("a running call shows its progress", async ({ embed }) => {
  const progress = { progress: 3, total: 4, message: "page 3" };
  const call = { callId: "c", name: "read", displayText: "Reading", arguments: {}, status: "executing", progress };
  const tab = await embed({ card: JSON.stringify({ call }) });
  await expect(tab.button(/Reading/)).toContainText("page 3");
  await expect(tab.page.locator("progress")).toHaveJSProperty("position", 0.75);
});

test("a to-do list folds to its count and the item in hand", async ({ embed }) => {
  const todos = ["completed", "in_progress", "pending", "cancelled"].map((status, id) => ({
    id,
    content: `Step ${id}`,
    status,
  }));
  const tab = await embed({ card: JSON.stringify({ todos }) });
  await tab.button("1 of 3 done Step 1").click();
  await expect(tab.page.getByRole("listitem")).toHaveText([/Done/, /In progress/, /To do/, /Cancelled/]);
});

test("a conversation that cannot be loaded says why", async ({ embed, context }) => {
  const json = { status: 403, code: "forbidden_origin", detail: "this origin is not allowed" };
  await context.route("**/sync", (route) => route.fulfill({ status: 403, json }));
  const tab = await embed({ id: "a" });
  await expect(tab.log.getByRole("alert")).toHaveText(json.detail);
});

test("the styles leave the app alone, and take its variables", async ({ embed }) => {
  const { page, input } = await embed();
  await expect(input).not.toBeFocused();
  await page.evaluate(() => document.body.style.setProperty("--tl-background", "rgb(1, 2, 3)"));
  await expect(page.locator(".tl-root")).toHaveCSS("background-color", "rgb(1, 2, 3)");
  const [styled, unstyled] = await page.evaluate(() =>
    [false, true].map((disabled) => {
      for (const sheet of document.styleSheets) sheet.disabled = disabled;
      return Array.from(document.querySelectorAll("html, body, #own *"), (element) => {
        const style = getComputedStyle(element);
        const names = Array.from(style).filter((name) => !/height|block-size|origin/.test(name));
        return names.map((name) => `${name}: ${style.getPropertyValue(name)}`);
      });
    }),
  );
  expect(styled).toEqual(unstyled);
});
