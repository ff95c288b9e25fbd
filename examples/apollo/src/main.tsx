import { ApolloProvider } from "@apollo/client/react";
import { createRoot } from "react-dom/client";
import { Chat } from "./chat.tsx";
import { connect } from "./client.ts";

/** A real app would get the token from its own back end. */
function setToken(token: string): void {
  sessionStorage.setItem("token", token);
  location.reload();
}

const token = sessionStorage.getItem("token");
const conversationId = location.hash.slice(1) || crypto.randomUUID();
history.replaceState(null, "", `#${conversationId}`);

createRoot(document.getElementById("root") as HTMLElement).render(
  token ? (
    <ApolloProvider client={connect(token, () => setToken(""))}>
      <Chat conversationId={conversationId} />
    </ApolloProvider>
  ) : (
    <form action={(form) => setToken(String(form.get("token")).trim())}>
      <input name="token" aria-label="Token" placeholder="throughline token --user alice" required />
      <button type="submit">Sign in</button>
    </form>
  ),
);
