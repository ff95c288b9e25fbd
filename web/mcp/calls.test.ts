import { describe, expect, test } from "vitest";
import { inCheckout } from "../testing/index.ts";
import { completed, configOf, failed, startScene } from "./scene.ts";
import { overHttp, overStdio } from "./servers.ts";

const text = (text) => ({ type: "text", text });
const stateless = (tools) => overHttp(tools, { stateless: true });

describe.each([
  ["stdio", overStdio],
  ["HTTP", overHttp],
  ["stateless HTTP", stateless],
])("over %s", (_, start) => {
  test("every page of tools is offered, and each kind of result reaches the model as text", async () => {
    const tools = ["answer", "large", "one", "refuse", "two"];
    const { keys } = await start(tools);
    const scene = await startScene(
      configOf({ box: `${keys}\nmax_message = "1 MiB"\nauto_approve = ${JSON.stringify(tools)}` }),
    );
    expect(await scene.offered()).toEqual(tools);

    const media = [
      text("Found:"),
      { type: "image", mimeType: "image/png", data: btoa("12345") },
      { type: "audio", mimeType: "audio/wav", data: btoa("123") },
      { type: "resource", resource: { uri: "file:///a.txt", text: "Alpha" } },
      { type: "resource", resource: { uri: "file:///b.pdf", mimeType: "application/pdf", blob: btoa("1234") } },
      { type: "resource_link", uri: "file:///c", name: "c", description: "More" },
    ];
    const described = [
      "Found:",
      "[An image (image/png, 5 bytes), which cannot be shown]",
      "[Audio (audio/wav, 3 bytes), which cannot be shown]",
      "[The resource file:///a.txt]\nAlpha",
      "[The resource file:///b.pdf (application/pdf, 4 bytes), which cannot be shown]",
      "[A link to c, file:///c: More]",
    ];
    for (const [result, expected] of [
      [{ content: media }, completed(described.join("\n"))],
      [{ content: [text("Out of stock")], isError: true }, failed(/Out of stock/)],
      [{ content: [] }, completed("The tool gave no content.")],
      [{ content: [], structuredContent: { n: 1 } }, completed('{"n":1}')],
      [{ content: [text('{ "n": 1 }')], structuredContent: { n: 1 } }, completed('{ "n": 1 }')],
      [{ content: [text("Hi")], structuredContent: { result: "Hi" } }, completed("Hi")],
      [{ content: [text("One row")], structuredContent: { n: 1 } }, completed('One row\n{"n":1}')],
    ]) {
      expect(await scene.call("answer", result)).toEqual(expected);
    }
    expect(await scene.call("refuse", { code: -32602 })).toEqual(failed(/-32602.*No such order$/));
    expect(await scene.call("refuse", { code: -32603 })).toEqual(failed(/outcome is unknown/));

    const cut = await scene.call("large", { bytes: 500_000 });
    expect(cut.text).toMatch(/^é+\n\[Truncated/);
    expect(await scene.call("large", { bytes: 2_000_000 })).toEqual(failed(/outcome is unknown/));
    expect(await scene.call("one")).toEqual(completed(expect.stringMatching(/ran one$/)));
  });
});

describe.each([
  ["stdio", overStdio],
  ["HTTP", overHttp],
])("over %s", (_, start) => {
  test("progress is shown, and Stop and a timeout cancel the request", async () => {
    const box = await start(["work"]);
    const keys = `${box.keys}\nauto_approve = ["work"]`;
    const scene = await startScene(configOf({ slow: keys, hasty: `${keys}\ntimeout = "1s"` }));
    const working = await scene.begin("slow__work");
    await expect.poll(working.progress).toEqual({ progress: 1, total: 4, message: "Digging" });
    await working.stop();
    await expect.poll(box.journal).toEqual(["work", "cancelled"]);

    expect(await scene.call("hasty__work")).toEqual(failed(/timed out.*outcome is unknown/));
    await expect.poll(box.journal).toEqual(["work", "cancelled", "work", "cancelled"]);
  });

  test("a call waits for approval unless its exact name is listed, and is run once after a restart", async () => {
    const box = await start(["pay", "search"]);
    const scene = await startScene(configOf({ box: `${box.keys}\nauto_approve = ["search", "Pay", "box__pay"]` }));
    expect((await scene.call("search")).status).toBe("completed");
    expect((await (await scene.begin("pay")).decide("reject")).status).toBe("rejected");

    const paying = await scene.begin("pay");
    expect((await paying.pending()).displayText).toBe("box: pay");
    await scene.restart();
    expect(await paying.decide("approve")).toEqual(completed(expect.stringMatching(/ran pay$/)));
    expect(box.journal()).toEqual(["search", "pay"]);
  });
});

test("a tool that a call adds is offered at the model's next step, and needs approval", async () => {
  const scene = await startScene(configOf({ box: `${overStdio(["add"]).keys}\nauto_approve = ["add"]` }));
  await scene.call("add", { name: "fresh" });
  expect(scene.lastOffered()).toEqual(["add", "fresh"]);
  expect(await (await scene.begin("fresh")).decide("approve")).toEqual(completed("program ran fresh"));
});

test("a server that speaks only the sessionless protocol works, with its changes of list", async () => {
  const command = JSON.stringify([process.execPath, inCheckout("web/mcp/sessionless-server.mjs")]);
  const scene = await startScene(configOf({ box: `command = ${command}\nauto_approve = ["grow"]` }));
  expect(await scene.call("grow")).toEqual(completed("Growing."));
  await expect.poll(scene.offered).toEqual(["grow", "grown"]);
});
