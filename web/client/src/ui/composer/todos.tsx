import { memo, type ReactNode } from "react";
import type { Todo, TodoStatus } from "../../wire.generated.js";
import { Disclosure } from "../disclosure.js";
import { Icon, type IconName } from "../icon.js";

const STATUSES: Record<TodoStatus, [IconName, string]> = {
  pending: ["ring", "To do"],
  in_progress: ["clock", "In progress"],
  completed: ["done", "Done"],
  cancelled: ["ban", "Cancelled"],
};

/** The agent's to-do list, folded to its count and the item in hand. */
export const Todos = memo(function Todos({ todos }: { todos: Todo[] }): ReactNode {
  if (todos.length === 0) return null;
  const count = (wanted: TodoStatus): number => todos.filter(({ status }) => status === wanted).length;
  const summary = (
    <>
      <strong>
        {count("completed")} of {todos.length - count("cancelled")} done
      </strong>{" "}
      <span className="tl-one-line">{todos.find(({ status }) => status === "in_progress")?.content}</span>
    </>
  );
  return (
    <Disclosure className="tl-todos" summary={summary}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <ol aria-label="To-do list" tabIndex={0}>
        {todos.map(({ id, content, status }) => (
          <li key={id} data-status={status}>
            <Icon name={STATUSES[status][0]} />
            <span dir="auto">{content}</span>
            <span className="tl-unseen">: {STATUSES[status][1]}</span>
          </li>
        ))}
      </ol>
    </Disclosure>
  );
});
