export { inCheckout } from "./checkout.ts";
export { PDF, png } from "./files.ts";
export { type Reply, startModel } from "./model.ts";
export { startProxy } from "./proxy.ts";
export { seeded } from "./random.ts";
export { BINARY, startServer } from "./server.ts";
export { type Stack, type StackOptions, startStack } from "./stack.ts";
export { startToolEndpoint } from "./tools.ts";
