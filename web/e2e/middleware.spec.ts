import { readFile } from "node:fs/promises";
import { expectAccessible } from "./axe.ts";
import { expect, test } from "./fixtures.ts";

test.use({ options: { middleware: ["todos", "files"] }, reducedMotion: "reduce" });

async function callTool(tab, name, args) {
  (await tab.ask(name)).call({ name, arguments: args }).end();
  (await tab.stack.model.next()).text("Done.").end();
  await tab.idle();
}

test("files are listed in every tab as they change, and are shown and downloaded as text", async ({ tab }) => {
  const [path, content] = ["site/a b&#é.html", "<script>alert(1)</script>\r\n<img src=x> ü"];
  await tab.exchange("hello", "hi");
  const other = await tab.duplicate();
  await expect(other.replies).toHaveText(["hi"]);
  await expect(tab.button(/^\d+ files?$/)).toBeHidden();
  await callTool(tab, "write_file", { path, content });
  await other.button("1 file").click();
  const dialog = other.page.getByRole("dialog", { name: "Files" });
  await expect(dialog.locator("pre")).toHaveText(content);
  const saving = other.page.waitForEvent("download");
  await other.button(`Download ${path}`).click();
  const download = await saving;
  expect(download.suggestedFilename()).toMatch(/^a b&#.*\.html$/);
  expect(await readFile(await download.path(), "utf8")).toBe(content);

  await callTool(tab, "write_file", { path, content: "changed" });
  await expect(dialog.locator("pre")).toHaveText("changed");
  await callTool(tab, "write_file", { path: `${"z".repeat(150)}.txt`, content: "line\n".repeat(12_000) });
  await other.button(/^z+\.txt 60\.0 kB$/).click();
  await expect(dialog).toContainText("Download the file to read the rest.");
  await other.page.setViewportSize({ width: 320, height: 640 });
  await expectAccessible(other.page);
  await other.button("Close").click();
  await expect(other.button("2 files")).toBeFocused();

  await tab.page.reload();
  await expect(tab.button("2 files")).toBeVisible();
  await callTool(tab, "delete_file", { path });
  await callTool(tab, "delete_file", { path: `${"z".repeat(150)}.txt` });
  await expect(other.button(/^\d+ files?$/)).toBeHidden();
});

test("the to-do list follows the model, and outlasts kill -9", async ({ tab, stack }) => {
  const todos = (...statuses) => statuses.map((status, n) => ({ id: `${n}`, content: `Step ${n}`, status }));
  await callTool(tab, "write_todos", { todos: todos("in_progress", "pending") });
  await expect(tab.button("0 of 2 done Step 0")).toBeVisible();
  await callTool(tab, "write_todos", { todos: todos("completed", "in_progress") });
  await stack.restart();
  await tab.page.reload();
  await tab.button("1 of 2 done Step 1").click();
  await expect(tab.page.getByRole("list", { name: "To-do list" })).toHaveText("Step 0: DoneStep 1: In progress");
  await expectAccessible(tab.page);
});

test.describe(() => {
  test.use({ options: { middleware: ["title"] } });

  test("a generated title names the conversation in the bar, the list and the tab", async ({ tab, stack }) => {
    const reply = (await tab.ask("how do tides work")).text("The moon");
    (await stack.model.next()).text("Tides explained").end();
    await expect(tab.page.getByRole("heading", { name: "Tides explained" })).toBeVisible();
    await expect(tab.list.getByRole("link", { name: /Tides explained/ })).toBeVisible();
    await expect(tab.page).toHaveTitle(/Tides explained/);
    reply.end();
    await tab.idle();
  });
});
