import { startServer } from "../testing/index.ts";
import { expect, test } from "./fixtures.ts";

test("the link's token leaves the address bar, and signing out reaches every tab", async ({ tab, stack }) => {
  await expect(tab.page).toHaveURL(`${stack.proxy.url}/`);
  const second = await tab.duplicate();
  await second.input.fill("private");
  await tab.button("Sign out").click();
  await expect(second.page.getByText("throughline token --user NAME")).toBeVisible();
  await tab.page.evaluate((token) => location.assign(`#token=${token}`), await stack.server.token("bob"));
  await expect(second.list).toContainText("bob");
  await expect(second.input).toHaveValue("");
  await expect(tab.page).toHaveURL(`${stack.proxy.url}/`);
});

test("a pasted token is checked, and a refused one says why", async ({ page, stack }) => {
  await page.goto(`${stack.server.url}/c/kept`);
  for (const [token, cause] of [
    ["tøken", /not a token/],
    [await stack.server.token("alice", -100), /refused.*expired/],
  ] as const) {
    await page.getByLabel("Token", { exact: true }).fill(token);
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toHaveText(cause);
  }
  await page.getByLabel("Token", { exact: true }).fill(` ${await stack.server.token()} `);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("log")).toBeVisible();
  await expect(page).toHaveURL(/\/c\/kept$/);
});

test("a bad link leaves a good sign-in alone", async ({ tab, stack }) => {
  await tab.page.goto(`${stack.proxy.url}/c/a#token=${await stack.server.token("bob", -100)}`);
  await expect(tab.list).toContainText("alice");
});

test("a new token from another tab keeps the open conversation", async ({ tab, stack }) => {
  await tab.exchange("first", "one");
  const second = await tab.duplicate();
  const reconnected = tab.page.waitForEvent("websocket");
  await second.page.goto(`${stack.proxy.url}/#token=${await stack.server.token("alice", 7200)}`);
  await reconnected;
  await tab.exchange("second", "two");
  await expect(tab.replies).toHaveText(["one", "two"]);
});

test("a token that expires leads to the sign-in screen, and the draft waits", async ({ tab, stack }) => {
  await tab.input.fill("half a thought");
  await tab.page.goto(`${stack.proxy.url}/#token=${await stack.server.token("alice", 2)}`);
  await expect(tab.page.getByRole("alert")).toContainText("Your session has ended");
  await tab.page.goto(`${stack.proxy.url}/#token=${await stack.server.token()}`);
  await expect(tab.input).toHaveValue("half a thought");
});

test.describe("with cookie auth", () => {
  test.use({ options: { auth: 'cookie = "session"' } });

  test("the cookie signs in when the token has expired", async ({ tab, context, stack }) => {
    await context.addCookies([{ name: "session", value: await stack.server.token("carol"), url: stack.proxy.url }]);
    const expired = await stack.server.token("alice", -100);
    await tab.page.evaluate((token) => localStorage.setItem("throughline:token", token), expired);
    await tab.page.reload();
    await expect(tab.list).toContainText("carol");
    await expect(tab.button("Sign out")).toBeHidden();
    await tab.exchange("hello", "hi");
  });
});

test("with no model, the page says that a script replies, and offers the tour", async ({ page }) => {
  const server = await startServer();
  const response = await page.goto(`${server.url}/#token=${await server.token()}`);
  expect(response.headers()["content-security-policy"]).toContain("default-src 'none'");
  await expect(page.getByRole("log")).toContainText("No model is connected");
  await page.getByRole("button", { name: "Ask for my approval" }).click();
  await expect(page.getByRole("group", { name: /Approval needed/ }).first()).toBeVisible();
  await expect(page.getByText("These replies are scripted")).toBeVisible();
  await page.getByRole("button", { name: "New chat" }).click();
  await page.getByRole("button", { name: "Make a plan" }).click();
  await expect(page.getByRole("group", { name: /Approval needed · helper/ })).toBeVisible();
  await server.close();
});
