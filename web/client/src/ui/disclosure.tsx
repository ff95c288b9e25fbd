import { type ReactNode, useEffect, useRef, useState } from "react";
import { Icon } from "./icon.js";

interface DisclosureProps {
  className: string;
  summary: ReactNode;
  children: ReactNode;
}

/** A fold whose content costs nothing while it is closed. */
export function Disclosure({ className, summary, children }: DisclosureProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const fold = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isOpen) fold.current?.scrollIntoView({ block: "nearest" });
  }, [isOpen]);
  return (
    <div ref={fold} className={className}>
      <button type="button" className="tl-summary" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {summary}
        <Icon name="chevron" />
      </button>
      {isOpen && <div className="tl-unfolded">{children}</div>}
    </div>
  );
}
