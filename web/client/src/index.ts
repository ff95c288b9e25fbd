export type * from "./chat.js";
export { createClient } from "./client.js";
export { createChatController } from "./controller.js";
export { type ErrorCode, ThroughlineError } from "./error.js";
export { emptySession, reduceSession } from "./reducer.js";
export type * from "./types.js";
export type * from "./wire.generated.js";
