// Pages in one Chromium, which a test file shares.
import { type Browser, chromium, type Page } from "@playwright/test";
import { launchOptions } from "../e2e/browser.ts";
import type { Access } from "./wires.ts";
import { COOKIE } from "./world.ts";

let browser: Promise<Browser> | undefined;

/** A page in a fresh profile, signed in by a cookie that its scripts cannot read. */
export async function openPage({ url, token, origin }: Access): Promise<Page> {
  browser ??= chromium.launch(launchOptions);
  const page = await (await browser).newPage();
  await page.context().addCookies([{ name: COOKIE, value: token, url, httpOnly: true, sameSite: "Lax" }]);
  await page.goto(origin ?? `${url}/healthz`);
  return page;
}

export async function closeBrowser(): Promise<void> {
  await (await browser)?.close();
  browser = undefined;
}
