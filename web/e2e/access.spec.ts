import { expectAccessible } from "./axe.ts";
import { expect, test } from "./fixtures.ts";

test.use({ options: { tools: { pay: "approval = true", look: "" } }, reducedMotion: "reduce" });

const MARKDOWN = `## Plan\n\n- [x] a [link](https://a.example)\n\n> quote with \`code\`\n\n| | b |\n|---|---|\n| 1 | ${"wide".repeat(40)} |\n
\`\`\`ts\n// note\nexport function f(x: number) { return "${"long ".repeat(40)}" + 1; }\n\`\`\`\n\n${"unbroken".repeat(30)}`;
const QUESTION = { question: "Which?", kind: "multi_select", options: [{ value: "a", label: "A" }], allowOther: true };

for (const [name, width] of [
  ["wide", 1280],
  ["phone", 320],
]) {
  test(`every screen passes axe in light and dark: ${name}`, async ({ tab, stack }) => {
    const { page } = tab;
    await page.setViewportSize({ width, height: 1800 });
    await expectAccessible(page);

    stack.tools.auto("look", '{"found": true}');
    (await tab.ask("everything"))
      .reasoning("Hm.")
      .text(MARKDOWN)
      .call({ name: "look", arguments: { a: 1 } })
      .end();
    const reply = await stack.model.next();
    await tab.send("queued");
    await expect(tab.button("Remove from the queue")).toBeVisible();
    reply
      .call({ name: "pay", arguments: { amount: 5 } })
      .call({ name: "ask_user", arguments: QUESTION })
      .end();
    for (const fold of ["Reasoning", "look Done", "Answer"]) await tab.button(fold).click();
    await expectAccessible(page);

    await tab.button("Edit").click();
    await tab.button("Inspector").click();
    await tab
      .button(/snapshot/)
      .first()
      .click();
    await expectAccessible(page);
    await tab.button("Close the inspector").click();

    if (name === "phone") await tab.button("Show conversations").click();
    await expectAccessible(page);
    await tab.list.getByRole("link").hover();
    await tab.button("Delete everything").click();
    await expectAccessible(page);
    await page.keyboard.press("Escape");
    await tab.button("Sign out").click();
    await expectAccessible(page);
  });
}

test("a whole turn with approvals takes only the keyboard", async ({ tab, stack }) => {
  const { keyboard } = tab.page;
  stack.tools.auto("pay", "paid");
  await expect(tab.input).toBeFocused();
  await keyboard.type("pay\n");
  const call = { name: "pay", arguments: { amount: 5 } };
  (await stack.model.next()).call(call).call(call).end();
  await expect(tab.page.getByRole("status").first()).toHaveText("The assistant needs your approval.");

  const reach = async (key, target) => {
    for (let presses = 0; presses < 10; presses++) {
      if (await target.evaluate((element) => element === document.activeElement)) break;
      await keyboard.press(key);
    }
    await expect(target).toBeFocused();
  };
  await reach("Shift+Tab", tab.button("Approve").first());
  await keyboard.press("Enter");
  await expect(tab.button("pay Approved")).toBeVisible();
  await reach("Tab", tab.button("Reject"));
  await keyboard.press("Enter");
  await reach("Tab", tab.button("Back"));
  await keyboard.press("Enter");
  await expect(tab.button("Reject")).toBeFocused();
  await keyboard.press("Enter");
  await keyboard.type("once is enough\n");
  const reply = (await stack.model.next()).text("Paid");
  await reach("Tab", tab.button("Stop"));
  await keyboard.press("Enter");
  await reply.closed;
  await expect(tab.input).toBeFocused();
});

test("the chosen theme outlasts a reload", async ({ tab }) => {
  await tab.button(/^Theme/).click();
  await tab.button(/^Theme/).click();
  await tab.page.reload();
  await expect(tab.page.locator(".tl-root")).toHaveCSS("background-color", "rgb(27, 27, 30)");
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 375, height: 667 }, hasTouch: true, isMobile: true });

  test("Enter breaks the line, and the list is a drawer", async ({ tab, stack }) => {
    await expect(tab.input).not.toBeFocused();
    await tab.send("hello");
    await expect(tab.input).toHaveValue("hello\n");
    await tab.button("Send").tap();
    (await stack.model.next()).text("hi").end();
    await tab.button("New chat").tap();
    await expect(tab.list).toBeHidden();
    await tab.button("Show conversations").tap();
    await tab.page.touchscreen.tap(360, 300);
    await expect(tab.list).toBeHidden();
    await tab.button("Show conversations").tap();
    await tab.list.getByRole("link", { name: "hello" }).tap();
    await expect(tab.list).toBeHidden();
    await expect(tab.replies).toHaveText(["hi"]);
    await expect(tab.input).toBeInViewport({ ratio: 1 });
  });
});
