import { type ReactNode, useState } from "react";
import { Icon } from "./icon.js";

interface DisclosureProps {
  className: string;
  summary: ReactNode;
  initiallyOpen?: boolean;
  children: ReactNode;
}

/** A fold whose content costs nothing while it is closed. */
export function Disclosure({ className, summary, initiallyOpen = false, children }: DisclosureProps): ReactNode {
  const [isOpen, setOpen] = useState(initiallyOpen);
  return (
    <div className={className}>
      <button type="button" className="tl-summary" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {summary}
        <Icon name="chevron" />
      </button>
      {isOpen && <div className="tl-unfolded">{children}</div>}
    </div>
  );
}
