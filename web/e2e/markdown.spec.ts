import { createServer } from "node:http";
import { listen } from "../testing/loopback.ts";
import { expect, test } from "./fixtures.ts";

async function startImageHost() {
  const requests = [];
  const host = await listen(
    createServer((request, response) => {
      requests.push(request.url);
      response.writeHead(404).end();
    }),
  );
  return { ...host, requests };
}

test("Markdown is drawn, and code is highlighted and copied exactly", async ({ tab, context }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const code = Array.from({ length: 300 }, (_, line) => `fn f${line}() -> &str { "<a&amp;>" }`).join("\n");
  const table = "| a | b |\n|---|--:|\n| 1<br>2 | `x` |";
  const text = `# Title\n\n3. R&amp;D, 20~25 or 30~35\n4. ~~gone~~\n\n- [x] done\n\n${table}\n\n\`\`\`rust\n${code}\n\`\`\``;
  await tab.exchange("show", text);
  await expect(tab.replies.getByRole("heading")).toHaveText("Title");
  await expect(tab.replies.locator("ol[start='3'] li")).toHaveText(["R&D, 20~25 or 30~35", "gone"]);
  await expect(tab.replies.getByRole("img", { name: "Done" })).toBeVisible();
  await expect(tab.replies.locator("td br")).toHaveCount(1);
  await expect(tab.replies.locator(".tl-syntax-keyword")).toHaveCount(300);
  expect(await tab.replies.locator("pre").textContent()).toBe(code);
  for (const [button, copied] of [
    ["Copy code", code],
    ["Copy reply", text],
  ]) {
    await tab.button(button).click();
    await expect.poll(() => tab.page.evaluate(() => navigator.clipboard.readText())).toBe(copied);
  }
});

// The host app has no content security policy, so there the components alone must hold.
for (const where of ["the page", "an app"]) {
  test(`untrusted output stays text in ${where}`, async ({ tab: page, embed }) => {
    const tab = where === "the page" ? page : await embed();
    const { url, requests, close } = await startImageHost();
    const html = `<img src="${url}/tag.png" onerror="console.error('ran')"><script>console.error('ran')</script>`;
    const lines = [
      html,
      `<iframe src="${url}/frame"></iframe><style>* { color: red }</style>`,
      "[a](javascript:console.error(1)) [b](JaVa&#x53;cript:console.error(1)) <javascript:console.error(1)>",
      "[c](data:text/html,hello) [d](/v1/me) [e][ref] ![f](javascript:console.error(1))",
      "[ref]: vbscript:x",
      `![chart](${url}/chart.png?secret) [![badge](${url}/badge.png)](${url}/site)`,
      `\`\`\`html\n${html}\n\`\`\``,
    ];
    await tab.exchange(html, lines.join("\n\n"));
    await expect(tab.replies.locator(".tl-syntax-name").first()).toBeVisible();
    await expect(tab.said).toHaveText([html]);
    await expect(tab.replies.locator("p").first()).toHaveText(html);
    await expect(tab.page.locator(".tl-thread :is(img, script, iframe, style)")).toHaveCount(0);
    const links = await tab.replies
      .locator("a")
      .evaluateAll((all) => all.map(({ href, target, rel }) => ({ href, target, rel })));
    for (const link of links)
      expect(link).toMatchObject({
        href: expect.stringContaining(url),
        target: "_blank",
        rel: expect.stringContaining("noreferrer"),
      });
    await expect(tab.replies.getByRole("link", { name: /^chart/ })).toHaveAttribute("href", `${url}/chart.png?secret`);
    expect(requests).toEqual([]);
    await close();
  });
}

test("an app can allow chosen images", async ({ embed }) => {
  const tab = await embed();
  const { url, requests, close } = await startImageHost();
  await tab.exchange("show", `![no](${url}/other.png) ![yes](${url}/allowed.png)`);
  await expect.poll(() => requests).toEqual(["/allowed.png"]);
  await close();
});

test("nesting without end does not take the chat down", async ({ tab }) => {
  await tab.exchange("nest", `${"> ".repeat(200)}deep`);
  await expect(tab.replies).toContainText(["> > deep"]);
  const reply = (await tab.ask("nest more")).text("> ".repeat(1000));
  await expect(tab.replies).toHaveCount(2);
  reply.text(`${"> ".repeat(4000)}deeper`).end();
  await expect(tab.replies.last()).toContainText("deeper");
  await tab.idle();
  await tab.exchange("again", "fine");
  await expect(tab.replies.last()).toHaveText("fine");
});

test("a huge reply streams whole, and opens later with its end behind a button", async ({ tab }) => {
  await tab.exchange("short", "first");
  const reply = (await tab.ask("long")).text("Start.\n\n");
  await expect(tab.replies.last()).toHaveText("Start.");
  reply.text(`${"A paragraph that goes on for a while.\n\n".repeat(1500)}The end.`).end();
  await expect(tab.log.getByText("The end.")).toBeVisible();
  await tab.page.reload();
  await expect(tab.button("Show the rest")).toHaveCount(1);
  await expect(tab.log.getByText("The end.")).toHaveCount(0);
  await tab.button("Show the rest").click();
  await expect(tab.log.getByText("The end.")).toBeAttached();
  await expect(tab.replies.last().locator("p")).toHaveCount(1502);
});
