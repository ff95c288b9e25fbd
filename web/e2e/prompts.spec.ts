import { expect, test } from "./fixtures.ts";

const AMOUNT = 'parameters = { type = "object", properties = { amount = { type = "number" } }, required = ["amount"] }';
test.use({ options: { tools: { pay: `approval = true\n${AMOUNT}`, mail: 'approval = ["approve"]', look: "" } } });

const pay = (amount) => ({ name: "pay", arguments: { amount } });
const ask = (question, kind, labels = [], allowOther = false) => ({
  name: "ask_user",
  arguments: { question, kind, options: labels.map((label) => ({ label, value: label.toLowerCase() })), allowOther },
});
const resultsOf = (reply) => reply.request.messages.filter(({ role }) => role === "tool").map(({ content }) => content);

test("a call shows each stage, and its result, inside the reply that made it", async ({ tab, stack }) => {
  const reply = (await tab.ask("look")).text("Looking.").call({ name: "look", arguments: '{"for": "ke' });
  const message = tab.log.getByRole("article").nth(1);
  await tab.button("look Preparing", message).click();
  await expect(message).toContainText('{"for": "ke');
  reply.moreArguments('ys"}').call({ name: "look", arguments: {} }).end();
  await expect(tab.button("look Running")).toHaveCount(2);
  for (const request of [await stack.tools.next(), await stack.tools.next()]) {
    if (request.arguments.for) request.respond("<b>under the mat</b>");
    else request.respond("no", 500);
  }
  await expect(tab.button("look Done", message)).toBeVisible();
  await expect(tab.button("look Failed", message)).toBeVisible();
  await expect(message).toContainText("<b>under the mat</b>");
  await tab.button("look Done").click();
  (await stack.model.next()).text("Found.").end();
  await tab.expectSound();
});

test("one of two approvals outlasts kill -9, and the run finishes after the other", async ({ tab, stack }) => {
  stack.tools.auto("pay", "paid");
  (await tab.ask("pay both")).call(pay(1)).call(pay(2)).end();
  await expect(tab.card(/Approval needed/)).toHaveCount(2);
  await expect(tab.list.getByRole("img", { name: "Waiting for you" })).toBeVisible();
  await tab.button("Approve").first().click();
  await expect(tab.button("pay Approved")).toBeVisible();
  await stack.restart();
  await tab.page.reload();
  await expect(tab.button("pay Approved")).toBeVisible();
  expect(stack.tools.requests).toHaveLength(0);
  await tab.button("Approve").click();
  (await stack.model.next()).text("Both paid.").end();
  await expect(tab.replies).toHaveText(["Both paid."]);
  await expect(tab.button("pay Done")).toHaveCount(2);
  expect(stack.tools.requests.map((request) => request.arguments.amount).sort()).toEqual([1, 2]);
  expect(stack.model.requests).toHaveLength(2);
  await tab.expectSound();
});

test("a fresh tab that reconnects three times has one card, with only the allowed decisions", async ({
  tab,
  stack,
}) => {
  stack.tools.auto("mail", "sent");
  (await tab.ask("mail")).call({ name: "mail", arguments: { to: "ann\u202emoc" } }).end();
  const fresh = await tab.duplicate();
  await tab.page.close();
  for (let count = 0; count < 3; count++) {
    await expect(fresh.card(/mail/).getByRole("button")).toHaveText(["Approve"]);
    stack.proxy.goOffline();
    await expect(fresh.page.getByText("You are offline")).toBeVisible();
    stack.proxy.goOnline();
    await expect(fresh.page.getByText("You are offline")).toBeHidden();
  }
  await expect(fresh.card(/mail/)).toContainText("ann\\u{202e}moc");
  await fresh.button("Approve").click();
  (await stack.model.next()).text("Sent.").end();
  await fresh.expectSound();
});

test("a refused edit stays on its card, and a valid one runs", async ({ tab, stack }) => {
  stack.tools.auto("pay", "paid");
  (await tab.ask("pay")).call(pay(500)).end();
  await tab.button("Edit").click();
  const editor = tab.page.getByLabel("Arguments, as JSON");
  for (const [text, cause] of [
    ['{"amount": ', /not valid JSON/],
    ['{"amount": "x"}', /number/],
  ] as const) {
    await editor.fill(text);
    await tab.button("Approve with edits").click();
    await expect(tab.card(/pay/).getByRole("alert")).toHaveText(cause);
    await expect(editor).toHaveValue(text);
  }
  await expect(tab.page.getByRole("alert")).toHaveCount(1);
  await editor.fill('{"amount": 50}');
  await tab.button("Approve with edits").click();
  (await stack.model.next()).text("Paid.").end();
  expect(stack.tools.requests.map((request) => request.arguments)).toEqual([{ amount: 50 }]);
  await tab.expectSound();
  await tab.button("pay Done").click();
  await expect(tab.log).toContainText(/"amount": 50\n.*before the edit.*"amount": 500/s);
});

test("of many cards the first is shown, a double click decides one, and the view then follows", async ({
  tab,
  stack,
}) => {
  stack.tools.auto("pay", "paid");
  await tab.page.setViewportSize({ width: 1280, height: 500 });
  (await tab.ask("pay")).call(pay(1)).call(pay(2)).call(pay(3)).end();
  await expect(tab.card(/pay/).first()).toBeInViewport({ ratio: 1 });
  await tab.button("Approve").first().click();
  await expect(tab.button("pay Approved")).toBeVisible();
  await tab.button("Reject").first().hover();
  await tab.page.mouse.down({ clickCount: 2 });
  await tab.page.mouse.up({ clickCount: 2 });
  await expect(tab.button("Approve")).toHaveCount(2);
  await tab.button("Approve").first().click();
  await expect(tab.button("pay Approved")).toHaveCount(2);
  await tab.button("Approve").click();
  (await stack.model.next()).text("Paid.\n\n".repeat(30), "The end.").end();
  await expect(tab.log.getByText("The end.", { exact: true })).toBeInViewport();
});

test("a rejection's reason reaches the model, and a new message closes a card", async ({ tab, stack }) => {
  (await tab.ask("pay")).call(pay(500)).end();
  await tab.button("Reject").click();
  await tab.page.keyboard.type("too much");
  await tab.page.keyboard.press("Enter");
  const second = await stack.model.next();
  expect(second.prompt).toContain("too much");
  second.call(pay(50)).end();
  await expect(tab.button("pay Rejected")).toBeVisible();
  await expect(tab.button("Approve")).toBeVisible();
  await tab.exchange("never mind", "Fine.");
  await expect(tab.button("pay Cancelled")).toBeVisible();
  await expect(tab.card(/pay/)).toHaveCount(0);
  expect(stack.tools.requests).toHaveLength(0);
  await tab.expectSound();
});

test("the tab that loses a race to decide ends on the winner's decision", async ({ tab, stack }) => {
  stack.tools.auto("pay", "paid");
  (await tab.ask("pay")).call(pay(5)).end();
  const winner = await tab.duplicate();
  const held = stack.proxy.holdRequest(/decisions/);
  await tab.button("Reject").click();
  await tab.button("Reject call").click();
  const release = await held;
  await winner.button("Approve").click();
  (await stack.model.next()).text("Paid.").end();
  release();
  await expect(tab.button("pay Done")).toBeVisible();
  expect(stack.tools.requests).toHaveLength(1);
  await tab.expectSound();
});

test("questions of every kind are answered in any order, beside an approval", async ({ tab, stack }) => {
  stack.tools.auto("pay", "paid");
  (await tab.ask("plan"))
    .call(ask("Size?", "single_select", ["Small", "Large"], true))
    .call(ask("Toppings?", "multi_select", ["Ham", "Egg", "Kale"], true))
    .call(ask("Colour?", "single_select", ["Red", "Blue"], true))
    .call(ask("Name?", "freeform"))
    .call(ask("Age?", "freeform"))
    .call(pay(9))
    .end();
  await tab.button("Approve").click();
  await tab.button("Answer", tab.card(/Age/)).click();
  await expect(tab.card(/Age/).getByRole("alert")).toContainText("Give an answer");
  await tab.button("Skip", tab.card(/Age/)).click();
  await tab.card(/Name/).getByRole("textbox").fill("Ann");
  await tab.page.keyboard.press("Enter");
  await tab.page.getByLabel("Red", { exact: true }).check();
  await tab
    .card(/Colour/)
    .getByRole("textbox")
    .fill("Teal");
  await tab.button("Answer", tab.card(/Colour/)).click();
  for (const label of ["Ham", "Egg", "Kale", "Egg"]) await tab.page.getByLabel(label, { exact: true }).click();
  await tab
    .card(/Toppings/)
    .getByRole("textbox")
    .fill("Figs");
  await tab.button("Answer", tab.card(/Toppings/)).click();
  await expect(tab.button("Toppings? Ham, Kale, Figs")).toBeVisible();
  await tab.card(/Size/).getByRole("textbox").fill("Medium");
  await tab.page.getByLabel("Large").check();
  await tab.button("Answer").click();

  const next = await stack.model.next();
  expect(resultsOf(next).map((result) => (result === "paid" ? result : JSON.parse(result)))).toEqual([
    { selected: ["large"] },
    { selected: ["ham", "kale"], text: "Figs" },
    { selected: [], text: "Teal" },
    { text: "Ann" },
    { skipped: true },
    "paid",
  ]);
  next.text("Ordered.").end();
  await expect(tab.button("Age? Skipped")).toBeVisible();
  await tab.expectSound();
});
