/** A plain link could not carry the token. The type is one that no browser displays, whatever the file's name. */
export function save(path: string, content: string | Blob): void {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: path.split("/").at(-1) }).click();
  // Some browsers read it only once the user has agreed to the download.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
