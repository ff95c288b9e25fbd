import type { Driver } from "./driver.ts";

/** Every scenario runs over each of these. */
export const drivers: Driver[] = [];
