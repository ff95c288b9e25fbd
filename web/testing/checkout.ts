import { join } from "node:path";

/** The full path of a file, given from the root of the repository. */
export const inCheckout = (path: string): string => join(import.meta.dirname, "../..", path);
