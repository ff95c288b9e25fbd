import { emptySession, reduceSession } from "throughline";
import { expect, test } from "vitest";
import { delta, message, saved, status } from "./support/scripted.ts";
import { deepFreeze, readStories } from "./support/values.ts";

const stories = readStories();

test.each(stories.map((story, index) => [index, story]))(
  "story %i folds as it does in Rust",
  (_, { initial, steps }) => {
    let session = deepFreeze(initial);
    let expected = initial;
    for (const { event, changed } of steps) {
      session = deepFreeze(reduceSession(session, deepFreeze(event)));
      expected = { ...expected, ...changed };
      expect(session).toStrictEqual(expected);
    }
  },
);

test("the empty session is the one that Rust starts from", () => {
  expect(emptySession).toStrictEqual(stories[0].initial);
});

test("messages that an event leaves alone keep their identity", () => {
  const call = { callId: "c", name: "t", arguments: {}, displayText: "t", status: "executing" };
  const before = { ...emptySession, messages: [message("a"), message("b", "assistant", { toolCalls: [call] })] };
  const after = reduceSession(before, { type: "tool_execution_update", ...call, status: "completed", result: "" });
  expect(after.messages[0]).toBe(before.messages[0]);
  expect(after.messages[1].toolCalls[0].status).toBe("completed");
  expect(reduceSession(before, delta("x")).messages).toBe(before.messages);
});

test("unknown types and fields are ignored", () => {
  const before = reduceSession(emptySession, saved(message("a")));
  expect(reduceSession(before, { type: "from_the_future", messages: [] })).toBe(before);
  const after = reduceSession(before, status("cancelled", "r", { mood: "fine", title: "not this event's" }));
  expect(after).toStrictEqual({ ...before, status: "cancelled", runId: "r" });
});
