import { expect, test } from "./fixtures.ts";
import { installProbe } from "./render-probe.ts";
import { seed } from "./seed.ts";

const distanceFromEnd = (tab) => tab.log.evaluate((log) => log.scrollHeight - log.clientHeight - log.scrollTop);
const paragraphs = (name) => Array.from({ length: 40 }, (_, index) => `${name} ${index}\n\n`);

test("the view follows a reply until the user scrolls up", async ({ tab }) => {
  const reply = (await tab.ask("long")).text(...paragraphs("first"));
  await expect(tab.log.getByText("first 39")).toBeInViewport();
  await tab.log.hover();
  await tab.page.mouse.wheel(0, -300);
  await expect.poll(() => distanceFromEnd(tab)).toBeGreaterThanOrEqual(299);
  const top = await tab.log.evaluate((log) => log.scrollTop);
  reply.text(...paragraphs("second"));
  await expect(tab.log).toContainText("second 39");
  expect(await tab.log.evaluate((log) => log.scrollTop)).toBe(top);
  await tab.button("Go to the latest message").click();
  reply.text(...paragraphs("third"));
  await expect(tab.log.getByText("third 39")).toBeInViewport();
  await expect(tab.button("Go to the latest message")).toBeHidden();
});

test("paging back during a reply keeps the reader's place, with no gap or repeat", async ({ tab, stack }) => {
  await seed(stack, "long", 70);
  await tab.page.goto(`${stack.proxy.url}/c/long`);
  await expect(tab.log.getByRole("article")).toHaveCount(50);
  await expect(tab.log.getByText("answer 70")).toBeInViewport();
  const reply = (await tab.ask("question 71")).text("answer");
  for (const count of [102, 142]) {
    const held = stack.proxy.holdRequest(/messages\?before/);
    await tab.log.evaluate((log) => log.scrollTo(0, 0));
    const release = await held;
    const oldest = tab.log.getByText(await tab.said.first().textContent(), { exact: true });
    const { y } = await oldest.boundingBox();
    reply.text(" and");
    release();
    await expect(tab.log.getByRole("article")).toHaveCount(count);
    expect(Math.abs((await oldest.boundingBox()).y - y)).toBeLessThan(2);
  }
  reply.end();
  await expect(tab.button("Show older messages")).toBeHidden();
  await expect(tab.said).toHaveText(Array.from({ length: 71 }, (_, index) => `question ${index + 1}`));
  await expect(tab.replies.last()).toHaveText("answer and and");
});

test("10,000 tokens cause at most one commit a frame, and draw no older message", async ({ tab, stack }) => {
  await seed(stack, "long", 100, (turn) => `**Answer** ${turn}\n\n- with a list`);
  await tab.page.addInitScript(installProbe);
  await tab.page.goto(`${stack.proxy.url}/c/long`);
  for (const count of [50, 100, 150]) {
    await expect(tab.log.getByRole("article")).toHaveCount(count);
    await tab.button("Show older messages").dispatchEvent("click");
  }
  await expect(tab.log.getByRole("article")).toHaveCount(200);
  const reply = (await tab.ask("go")).text("Start ");
  await expect(tab.replies.last()).toHaveText("Start");
  await tab.page.evaluate(() => window.probe.start());
  for (let token = 1; token <= 10_000; token++) {
    reply.text(token % 50 ? "word " : "**bold**\n\n");
    if (token % 100 === 0) await tab.page.evaluate(() => {});
  }
  reply.text("The end");
  await expect(tab.replies.last().locator("p").last()).toHaveText("The end");
  const { commits, mostInAFrame, messages, redrawn } = await tab.page.evaluate(() => window.probe.read());
  expect(commits).toBeGreaterThan(0);
  expect({ mostInAFrame, messages, redrawn }).toEqual({ mostInAFrame: 1, messages: 202, redrawn: [-1] });
});

test("a burst is spread over frames, and is whole when the reply ends", async ({ tab }) => {
  const reply = (await tab.ask("go")).text("Start ");
  await expect(tab.replies).toHaveText(["Start"]);
  await tab.replies.evaluate((element) => {
    window.lengths = [element.textContent.length];
    const note = () => window.lengths.push(element.textContent.length);
    new MutationObserver(note).observe(element, { subtree: true, childList: true, characterData: true });
  });
  const text = "word ".repeat(4000);
  reply.text(text).end();
  await expect(tab.replies).toHaveText([`Start ${text}`]);
  const lengths = await tab.page.evaluate(() => window.lengths);
  expect(Math.max(...lengths.slice(1).map((length, index) => length - lengths[index]))).toBeLessThan(2010);
});
