import type { ReactNode } from "react";
import { Icon } from "./icon.js";

/** Why something just failed, if it did, and any buttons that put it right. */
export function Failure({ text, children }: { text: string | undefined; children?: ReactNode }): ReactNode {
  if (!text) return null;
  return (
    <div className="tl-failure">
      <Icon name="alert" />
      <span role="alert">{text}</span>
      {children && <div className="tl-buttons">{children}</div>}
    </div>
  );
}
