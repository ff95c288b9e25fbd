import type { Stack } from "../testing/index.ts";

/** Fills a conversation of the default user through the API, with `question N` and `answer(N)` for each turn. */
export async function seed(
  { server, model }: Stack,
  conversationId: string,
  turns: number,
  answer = (turn: number): string => `answer ${turn}`,
): Promise<void> {
  const headers = { authorization: `Bearer ${await server.token()}`, "content-type": "application/json" };
  for (let turn = 1; turn <= turns; turn++) {
    const body = JSON.stringify({ conversationId, content: `question ${turn}` });
    const response = await fetch(`${server.url}/v1/messages`, { method: "POST", headers, body });
    if (!response.ok) throw new Error(await response.text());
    (await model.next()).text(answer(turn)).end();
  }
  let status = "running";
  while (status === "running") {
    ({ status } = await (await fetch(`${server.url}/v1/conversations/${conversationId}`, { headers })).json());
  }
}
