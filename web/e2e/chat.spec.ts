import { expect, test } from "./fixtures.ts";

test("a first message gets a URL, a title and a live place in the list", async ({ tab }) => {
  const reply = await tab.ask("What is a throughline?");
  await expect(tab.page).toHaveURL(/\/c\/[\w-]+$/);
  await expect(tab.page).toHaveTitle("What is a throughline? · Throughline");
  await expect(tab.input).toBeFocused();
  await expect(tab.log.getByRole("img", { name: "Waiting for the reply" })).toBeVisible();
  await expect(tab.list.getByRole("img", { name: "Replying" })).toBeVisible();
  reply.reasoning("Let me think.");
  await expect(tab.button("Thinking")).toBeVisible();
  await expect(tab.log).not.toContainText("Let me think.");
  reply.text("A **thr");
  await expect(tab.replies.locator("strong")).toHaveText("thr");
  reply.text("ead**, 一条线 🧵").end();
  await expect(tab.page.getByRole("status").first()).toHaveText("Reply: A thread, 一条线 🧵");
  await tab.button("Reasoning").click();
  await expect(tab.log).toContainText("Let me think.");
  await expect(tab.list.getByRole("img")).toHaveCount(0);
});

test("drafts survive switching, going back and reloading", async ({ tab }) => {
  await tab.exchange("first", "one");
  await tab.input.fill("about the first");
  await tab.button("New chat").click();
  await expect(tab.input).toHaveValue("");
  await tab.input.fill("something new");
  await tab.list.getByRole("link", { name: "first" }).click();
  await expect(tab.input).toHaveValue("about the first");
  await tab.page.reload();
  await expect(tab.input).toHaveValue("about the first");
  await tab.page.goBack();
  await expect(tab.input).toHaveValue("something new");
  await expect(tab.replies).toHaveCount(0);
});

test("Enter sends nothing during IME composition, with Shift, or when blank", async ({ tab, stack }) => {
  const devtools = await tab.page.context().newCDPSession(tab.page);
  await tab.input.press("Enter");
  await devtools.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
  await devtools.send("Input.insertText", { text: "日本" });
  // Safari's order: the composition has already ended.
  await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 229 });
  await tab.input.press("Shift+Enter");
  await tab.page.keyboard.type("go");
  await tab.input.press("Enter");
  expect((await stack.model.next()).prompt).toBe("日本\ngo");
});

test("the queue shows in every tab, survives a reload, and gives a withdrawn message back", async ({ tab, stack }) => {
  const reply = (await tab.ask("A")).text("a");
  for (const text of ["B", "C", "D"]) await tab.send(text);
  const second = await tab.duplicate();
  await expect(second.page.locator(".tl-queue li")).toHaveText([/B$/, /C$/, /D$/]);
  await tab.page.reload();
  await tab.button("Remove from the queue").nth(1).click();
  await expect(tab.input).toHaveValue("C");
  stack.model.auto((next) => next.text(next.prompt.toLowerCase()).end());
  reply.end();
  await expect(second.replies).toHaveText(["a", "b", "d"]);
  await expect(second.said).toHaveText(["A", "B", "D"]);
});

test("a failed run shows its cause, and Retry replaces the cut reply", async ({ tab, stack }) => {
  (await tab.ask("hello")).text("Hel").event({ error: { message: "the model fell over" } });
  await expect(tab.page.getByRole("alert")).toContainText("the model fell over");
  await expect(tab.log).toContainText("HelCut short by an error");
  await expect(tab.list.getByRole("img", { name: "Failed" })).toBeVisible();
  await tab.button("Retry").click();
  (await stack.model.next()).text("Hello, and").end({ finish: "length" });
  await expect(tab.log).toContainText("Cut short at the length limit");
  await expect(tab.page.getByRole("alert")).toHaveCount(0);
  await tab.button("Regenerate").click();
  (await stack.model.next()).text("Hi").end();
  await expect(tab.replies).toHaveText(["Hi"]);
  await tab.expectSound();
});

test("Stop before the first word is marked, and can be retried", async ({ tab, stack }) => {
  const reply = await tab.ask("hello");
  await tab.button("Stop").click();
  await reply.closed;
  await expect(tab.log).toContainText("Stopped");
  await tab.button("Retry").click();
  (await stack.model.next()).text("Hi").end();
  await expect(tab.replies).toHaveText(["Hi"]);
});

test.describe("with a small limit on requests", () => {
  test.use({ options: { config: '[limits]\nrequest_body = "2KiB"' } });

  test("a refused message keeps its text, to edit or to send again", async ({ tab, stack }) => {
    const long = `${"A long paste. ".repeat(300)}The end.`;
    await tab.exchange("first", "one");
    await tab.send(long);
    await expect(tab.page.getByRole("alert")).toContainText("Not sent");
    await tab.button("Edit").click();
    await expect(tab.input).toHaveValue(long);
    await expect(tab.said).toHaveText(["first"]);
    await tab.input.press("Enter");
    await expect(tab.page.getByRole("alert")).toContainText("Not sent");
    await stack.restart({ config: "" });
    await tab.button("Send again").click();
    expect((await stack.model.next()).prompt).toBe(long);
    await expect(tab.said.last()).not.toContainText("The end.");
    await tab.button("Show all").click();
    await expect(tab.said.last()).toContainText("The end.");
  });
});

test("renaming and deleting reach every tab", async ({ tab }) => {
  await tab.exchange("first", "one");
  const second = await tab.duplicate();
  await tab.list.getByRole("link").hover();
  await tab.button("Rename first").click();
  await tab.page.keyboard.type("Not this");
  await tab.page.keyboard.press("Escape");
  await tab.button("Rename first").click();
  await tab.page.keyboard.type("Plans");
  await tab.page.keyboard.press("Enter");
  await expect(second.list.getByRole("link")).toHaveText("Plans");
  await expect(second.page).toHaveTitle(/^Plans/);

  const reply = (await tab.ask("second")).text("tw");
  await tab.list.getByRole("link").hover();
  await tab.button("Delete Plans").click();
  await tab.button("Cancel").click();
  await expect(tab.button("Delete Plans")).toBeFocused();
  await tab.page.keyboard.press("Enter");
  await tab.button("Delete").click();
  await reply.closed;
  for (const each of [tab, second]) {
    await expect(each.list.getByRole("link")).toHaveCount(0);
    await expect(each.page).toHaveURL(/\d\/$/);
    await expect(each.said).toHaveCount(0);
  }
});

test.describe("with two agents", () => {
  test.use({ options: { config: '[agents.poet]\nmodel = "main"\nsystem = "Rhyme."\npublic = true' } });

  test("the agent that was picked answers, also after a reload", async ({ tab, stack }) => {
    await tab.page.getByLabel("Agent").selectOption("poet");
    await tab.exchange("first", "one");
    await tab.page.reload();
    await tab.exchange("second", "two");
    expect(stack.model.requests.map(({ messages }) => messages[0].content)).toEqual(["Rhyme.", "Rhyme."]);
  });
});

test("the inspector shows events from before it was opened, and live state", async ({ tab }) => {
  const reply = (await tab.ask("hello")).text("Hi");
  await expect(tab.replies).toHaveText(["Hi"]);
  await tab.button("Inspector").click();
  const inspector = tab.page.getByRole("complementary", { name: "Inspector" });
  await tab.button(/streaming_delta/, inspector).click();
  await expect(inspector).toContainText('"text": "Hi"');
  reply.end({ inputTokens: 1234 });
  await expect(tab.button(/status_changed idle/, inspector).last()).toBeVisible();
  await expect(inspector).toContainText("1,234");
  await tab.button("State").click();
  await expect(tab.button(/^messages/, inspector)).toContainText("[2]");
  await tab.exchange("more", "yes");
  await expect(tab.button(/^messages/, inspector)).toContainText("[4]");
});
