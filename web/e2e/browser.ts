import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

function findChromium(): string {
  const directories = process.env.PATH?.split(delimiter) ?? [];
  const found = ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => directories.map((directory) => join(directory, name)))
    .find((path) => existsSync(path));
  if (!found) throw new Error("There is no Chromium on PATH. Install one, or set CHROMIUM to its path.");
  return found;
}

/** Playwright's options for the system's Chromium. */
export const launchOptions = { executablePath: process.env.CHROMIUM ?? findChromium(), args: ["--disable-gpu"] };
