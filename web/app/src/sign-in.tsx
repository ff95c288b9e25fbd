import { type ReactNode, useEffect, useState } from "react";
import { Button, ChatRoot, CodeBlock, Failure, type Theme } from "throughline/ui";
import logo from "./logo.svg";
import { signIn } from "./session.ts";

export function SignIn({ theme, problem }: { theme: Theme; problem: string | undefined }): ReactNode {
  const [token, setToken] = useState("");
  useEffect(() => {
    document.title = "Sign in · Throughline";
  }, []);
  return (
    <main>
      <ChatRoot theme={theme} className="sign-in">
        <form
          onSubmit={(event) => {
            event.preventDefault();
            signIn(token);
          }}
        >
          <img src={logo} alt="" />
          <h1>Sign in to Throughline</h1>
          <p>Open the sign-in link that the server printed when it started, or paste a token.</p>
          <input
            className="tl-input"
            type="password"
            aria-label="Token"
            placeholder="Token"
            autoComplete="off"
            required
            // biome-ignore lint/a11y/noAutofocus: it is the page's only field
            autoFocus
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
          <Failure text={problem} />
          <Button type="submit" tone="primary">
            Sign in
          </Button>
          <CodeBlock compact label="To get a token" code="throughline token --user NAME" />
        </form>
      </ChatRoot>
    </main>
  );
}
