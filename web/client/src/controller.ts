import type { ChatController, ChatModelAdapter, CreateChatControllerOptions } from "./chat.js";

export declare function createChatController(
  adapter: ChatModelAdapter,
  options?: CreateChatControllerOptions,
): ChatController;
