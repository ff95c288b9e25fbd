// The toolbox as a program: `node stdio-server.mjs OPTIONS_JSON`. It writes what happens to the file `journal`.
import { appendFileSync } from "node:fs";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { toolbox } from "./toolbox.mjs";

const { journal, tools, stubborn, endless } = JSON.parse(process.argv[2]);
const note = (line) => appendFileSync(journal, `${line}\n`);

if (stubborn) {
  process.on("SIGTERM", () => {});
  // It outlasts the test, but not by much if the test fails.
  setTimeout(() => process.exit(), 60_000);
}
note(`pid ${process.pid}`);
await toolbox({ label: "program", tools: () => tools, note, endless }).connect(new StdioServerTransport());
