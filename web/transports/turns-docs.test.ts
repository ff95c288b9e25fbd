// Runs the snippets of the AI SDK's and AG-UI's pages in Chromium: the first has the real `useChat` hook.
import { readFile } from "node:fs/promises";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { inCheckout } from "../testing/index.ts";
import { closeBrowser, openPage } from "./browser.ts";
import { bundle } from "./snippets.ts";
import { results, startStage } from "./turns.ts";

const stage = await startStage();
stage.tools.auto("pay", "Paid.");
afterAll(closeBrowser);

const USE_CHAT = `
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
createRoot(document.body).render(<StrictMode><Chat id="chat" history={await loadHistory("chat")} /></StrictMode>);`;
const HTTP_AGENT = `
document.body.innerHTML = "<p></p><button>Send</button><button>Stop</button>";
const [output, ...buttons] = document.body.children;
const show = (messages) => (output.textContent = messages.map(({ content }) => content).join(" "));
[buttons[0].onclick, buttons[1].onclick] = [() => send("Hello"), stop];
load();`;

test.each([
  ["ai-sdk.md", USE_CHAT, ["Approve pay", "Answer"]],
  ["ag-ui.md", HTTP_AGENT, []],
])("the snippet in %s resumes after a reload, settles each kind of call, and stops", async (file, mount, buttons) => {
  const { tab, next } = await stage.begin();
  const [, snippet] = /```jsx?\n(.*?)```/s.exec(await readFile(inCheckout(`docs/${file}`), "utf8"));
  const content = await bundle(snippet + mount, tab);
  const page = await openPage({ ...tab, origin: stage.origins.allowed });
  onTestFinished(() => page.close());
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  page.on("dialog", (dialog) => dialog.accept("Ada"));
  const shown = async () => (await page.locator("p").allInnerTexts()).join(" ");
  const press = (name) => page.getByRole("button", { name }).click();
  async function load() {
    await page.reload();
    const attached = page.waitForResponse(/\/stream|\/ag-ui/);
    await page.addScriptTag({ type: "module", content });
    await attached;
  }

  await load();
  await press("Send");
  const first = (await next()).text("One,");
  await expect.poll(shown).toBe("Hello One,");
  await load();
  first.text(" two.");
  await expect.poll(shown).toBe("Hello One, two.");

  first.call({ name: "pay", arguments: {} }).call({ name: "page_url", arguments: {} });
  first.call({ name: "ask_user", arguments: { question: "Who?" } }).end();
  for (const name of buttons) await press(name);
  const second = await next();
  expect(results(second)).toEqual(["Paid.", page.url(), '{"text":"Ada"}']);

  second.text("Three");
  await expect.poll(shown).toMatch(/Three$/);
  await load();
  second.text(", four");
  await expect.poll(shown).toMatch(/^Hello One, two\. (?!.*One).* Three, four$/);
  await press("Stop");
  await second.closed;
  expect(await stage.snapshot(tab, "chat")).toMatchObject({ status: "cancelled" });
  expect(errors).toEqual([]);
});
