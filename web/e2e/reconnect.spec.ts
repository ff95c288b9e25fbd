import { expect, test } from "./fixtures.ts";

test("a reload in mid-reply shows the text so far, and carries on", async ({ tab, stack }) => {
  await tab.exchange("first", "one");
  const reply = (await tab.ask("second")).text("tw");
  await expect(tab.replies).toHaveText(["one", "tw"]);
  await tab.page.reload();
  await expect(tab.replies).toHaveText(["one", "tw"]);
  await expect(tab.button("Stop")).toBeVisible();
  reply.text("o").end();
  await expect(tab.replies).toHaveText(["one", "two"]);
  expect(stack.model.requests).toHaveLength(2);
  await tab.expectSound();
});

test("a second tab follows the reply, and stops it after the first has gone", async ({ tab }) => {
  const reply = (await tab.ask("count")).text("Step 1.");
  const second = await tab.duplicate();
  await expect(second.replies).toHaveText(["Step 1."]);
  await tab.page.close();
  reply.text(" Step");
  await expect(second.replies).toHaveText(["Step 1. Step"]);
  await second.button("Stop").click();
  await reply.closed;
  await second.page.reload();
  await expect(second.log).toContainText("Step 1. StepStopped");
  const next = await second.ask("go on");
  expect(JSON.stringify(next.request.messages)).toContain("Step 1. Step");
  next.text("2.").end();
  await second.expectSound();
});

test("after a proxy closes the stream, the tab reconnects and shows another tab's turn", async ({ tab, stack }) => {
  await tab.exchange("first", "one");
  const other = await tab.duplicate();
  await expect(other.replies).toHaveText(["one"]);
  stack.proxy.closeCleanly();
  await other.exchange("second", "two");
  await expect(tab.replies).toHaveText(["one", "two"]);
  await tab.expectSound();
});

test("a tab that is offline for the end of a reply says so, then shows all of it", async ({ tab, stack }) => {
  const tokens = Array.from({ length: 100 }, (_, index) => `t${index} `);
  const reply = (await tab.ask("count")).text(...tokens.slice(0, 5));
  await expect(tab.replies).toContainText(["t4"]);
  stack.proxy.goOffline();
  await expect(tab.page.getByText("You are offline")).toBeVisible();
  reply.text(...tokens.slice(5)).end();
  await tab.send("typed offline");
  await expect(tab.log).toContainText("Sending…");
  stack.proxy.goOnline();
  (await stack.model.next()).text("got it").end();
  await expect(tab.replies).toHaveText([tokens.join(""), "got it"]);
  await expect(tab.said).toHaveText(["count", "typed offline"]);
  await expect(tab.page.getByText("You are offline")).toBeHidden();
  await expect(tab.page.getByRole("alert")).toHaveCount(0);
  await tab.expectSound();
});

test("a reply that kill -9 cut short is replaced, not spliced", async ({ tab, stack }) => {
  (await tab.ask("letters")).text("abc");
  await expect(tab.replies).toHaveText(["abc"]);
  await stack.restart();
  (await stack.model.next()).text("xyz").end();
  await expect(tab.replies).toHaveText(["xyz"]);
  await tab.expectSound();
});

test("a send whose answer is lost makes one message", async ({ tab, stack }) => {
  const dropped = stack.proxy.dropAnswer(/POST \/v1\/messages/);
  await tab.exchange("once", "heard");
  await dropped;
  await expect(tab.said).toHaveText(["once"]);
  expect(stack.model.requests).toHaveLength(1);
  await tab.expectSound();
});

test("a message that never reached the server is back in the composer after a reload", async ({ tab, stack }) => {
  await tab.exchange("first", "one");
  const held = stack.proxy.holdRequest(/POST \/v1\/messages/);
  await tab.send("do not lose me");
  await held;
  await tab.page.reload();
  await expect(tab.input).toHaveValue("do not lose me");
  await expect(tab.said).toHaveText(["first"]);
});

test("a reply outlasts short tokens, and lasting refusal is shown", async ({ embed, stack }) => {
  let issued = 0;
  let isRefused = false;
  const tab = await embed({}, async () => {
    issued++;
    return stack.server.token("alice", isRefused ? -100 : 1);
  });
  const reply = (await tab.ask("slowly")).text("before");
  const atStart = issued;
  await expect.poll(() => issued).toBeGreaterThan(atStart + 1);
  reply.text(" and after").end();
  await expect(tab.replies).toHaveText(["before and after"]);
  isRefused = true;
  await expect(tab.page.getByText("Your session has ended")).toBeVisible();
  expect(issued).toBeLessThan(20);
  isRefused = false;
  await tab.button("Try now").click();
  await tab.exchange("again", "back");
});

test("ten tabs all load, and the last can send and stop", async ({ tab }) => {
  await tab.exchange("first", "one");
  const tabs = [tab];
  while (tabs.length < 10) tabs.push(await tab.duplicate());
  const reply = (await tabs[9].ask("second")).text("tw");
  for (const each of tabs) await expect(each.replies).toHaveText(["one", "tw"]);
  await tabs[9].button("Stop").click();
  await reply.closed;
  await expect(tab.log).toContainText("Stopped");
});
