import { useState } from "react";
import { ThroughlineProvider, useConversation } from "throughline/react";

function Chat() {
  const { messages, status, error, send, cancel } = useConversation("first-chat");
  const [text, setText] = useState("");
  return (
    <form onSubmit={(event) => { event.preventDefault(); send(text); setText(""); }}>
      {messages.map(({ id, role, content }) => <p key={id}><b>{role}</b> {content}</p>)}
      {error && <p role="alert">{error.message}</p>}
      <input aria-label="Message" value={text} onChange={(event) => setText(event.target.value)} />
      {status === "streaming" && <button type="button" onClick={cancel}>Stop</button>}
    </form>
  );
}

export const App = ({ token }: { token: string }) => (
  <ThroughlineProvider url="http://127.0.0.1:7070" token={token}><Chat /></ThroughlineProvider>
);
