// Runs each snippet of the docs in Chromium, on a page of another origin.
import { readFile } from "node:fs/promises";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { inCheckout } from "../testing/index.ts";
import { closeBrowser, openPage } from "./browser.ts";
import { bundle } from "./snippets.ts";
import { startWorld } from "./world.ts";

const world = await startWorld();
afterAll(closeBrowser);

const sections = (await readFile(inCheckout("docs/transports.md"), "utf8")).split("\n## ").slice(1);
const snippets = sections.map((section) => [section.split("\n")[0], .../```(jsx?)\n(.*?)```/s.exec(section).slice(1)]);

const SHOW = "const show = (text) => (document.body.textContent = text);\n";
const MOUNT = `
import { createRoot } from "react-dom/client";
createRoot(document.body).render(<Chat />);`;

test.each(snippets)("the snippet under %s shows a reply as it grows", async (_, language, snippet) => {
  const next = world.playModel();
  const person = await world.newUser();
  const isComponent = language === "jsx";
  const source = SHOW + snippet.replace("alice", person.user);
  const page = await openPage({ ...person, origin: world.origins.allowed });
  onTestFinished(() => page.close());
  // Only a snippet with no token of its own may lean on the cookie.
  if (/\btoken\b/.test(snippet)) await page.context().clearCookies();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));

  await page.addScriptTag({
    type: "module",
    content: await bundle(isComponent ? source + MOUNT : source, person),
  });
  if (isComponent) await page.getByRole("button").click();
  const reply = await next();
  expect(reply.prompt).toBe("Hello");
  const shown = () => page.innerText(isComponent ? "p" : "body");
  reply.text("Hi");
  await expect.poll(shown).toBe("Hi");
  reply.text(" there.").end();
  await expect.poll(shown).toBe("Hi there.");
  expect(errors).toEqual([]);
});
