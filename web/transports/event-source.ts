// A real browser's EventSource, which can send no header and so is identified by a cookie.
import { closeBrowser, openPage } from "./browser.ts";
import type { Driver } from "./driver.ts";
import { type Connect, openEventTab } from "./event-tab.ts";
import { type Access, post, refusal } from "./wires.ts";

declare const deliver: (data: string) => void;

function overEventSource(access: Access): Connect {
  return async (receive) => {
    const page = await openPage(access);
    await page.exposeFunction("deliver", (data: string) => receive(JSON.parse(data)));
    await page.evaluate(
      (url) =>
        new Promise<void>((resolve, reject) => {
          const source = new EventSource(`${url}/v1/events`, { withCredentials: true });
          source.onmessage = ({ data }) => deliver(data);
          source.onopen = () => resolve();
          source.onerror = () => reject(new Error(`EventSource failed with readyState ${source.readyState}`));
        }),
      access.url,
    );
    return {
      async command(name, fields) {
        const { ok, answer } = await page.evaluate(
          async ({ url, body }) => {
            const headers = { "content-type": "application/json" };
            const response = await fetch(url, { method: "POST", credentials: "include", headers, body });
            return { ok: response.ok, answer: await response.json() };
          },
          post(access.url, name, fields),
        );
        if (!ok) throw refusal(answer);
        return answer;
      },
      close: () => page.close(),
    };
  };
}

/** An EventSource gives no cause. It is CLOSED once refused, and CONNECTING after a fault that it will retry. */
const GAVE_UP = /readyState 2/;

export const eventSource: Driver = {
  name: "SSE with a cookie, Chromium's EventSource",
  open: (options) => openEventTab(options.conversationId, overEventSource(options)),
  refusals: { expiredToken: GAVE_UP, foreignOrigin: GAVE_UP },
  close: closeBrowser,
};
