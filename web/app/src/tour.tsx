import { type ChatProps, CopyButton } from "throughline/ui";

const COMMANDS = [
  "throughline --model openai:MODEL",
  "throughline --model anthropic:MODEL",
  "throughline --model gemini:MODEL",
  "throughline --model openai-compatible:NAME --base-url URL",
];

/** What the chat shows when the server has no model. Each starter holds a word that the script reacts to. */
export const TOUR: Partial<ChatProps> = {
  starters: ["Show me some markdown", "Ask for my approval", "Ask me a question", "Make a plan", "Write a long reply"],
  welcome: (
    <div className="tour">
      <h2>Take the tour</h2>
      <p>
        No model is connected, so a script gives the replies. To chat with a real one, start the server with one of:
      </p>
      <ul>
        {COMMANDS.map((command) => (
          <li key={command}>
            <code>{command}</code>
            <CopyButton label={`Copy ${command}`} text={command} />
          </li>
        ))}
      </ul>
    </div>
  ),
  footnote: (
    <>
      These replies are scripted. To connect a model: <code>{COMMANDS[0]}</code>
    </>
  ),
};
