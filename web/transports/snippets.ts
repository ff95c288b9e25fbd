import { build } from "esbuild";
import { inCheckout } from "../testing/index.ts";
import type { Access } from "./wires.ts";

/** A snippet of the docs as a page's script, with this user's server and `token`. */
export async function bundle(snippet: string, { url, token }: Access): Promise<string> {
  const contents = snippet.replaceAll("127.0.0.1:7070", new URL(url).host);
  const { outputFiles } = await build({
    stdin: { contents, loader: "jsx", resolveDir: import.meta.dirname },
    define: { token: JSON.stringify(token) },
    alias: { throughline: inCheckout("web/client/src/index.ts") },
    bundle: true,
    format: "esm",
    jsx: "automatic",
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}
