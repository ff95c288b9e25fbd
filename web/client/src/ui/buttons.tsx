import { type ButtonHTMLAttributes, type ReactNode, useEffect, useState } from "react";
import { Icon, type IconName } from "./icon.js";

type NativeProps = ButtonHTMLAttributes<HTMLButtonElement>;

export function Button({ tone, ...native }: NativeProps & { tone?: "primary" | "danger" | "quiet" }): ReactNode {
  return <button type="button" className="tl-button" data-tone={tone} {...native} />;
}

export function IconButton({ icon, label, ...native }: NativeProps & { icon: IconName; label: string }): ReactNode {
  return (
    <button type="button" className="tl-icon-button" aria-label={label} title={label} {...native}>
      <Icon name={icon} />
    </button>
  );
}

const COPY_OUTCOMES = {
  copied: { icon: "check", label: "Copied" },
  refused: { icon: "alert", label: "The browser did not allow copying" },
} as const;

export function CopyButton({ text, label }: { text: string; label: string }): ReactNode {
  const [outcome, setOutcome] = useState<keyof typeof COPY_OUTCOMES>();
  useEffect(() => {
    if (!outcome) return;
    const timer = setTimeout(() => setOutcome(undefined), 2000);
    return () => clearTimeout(timer);
  }, [outcome]);

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("copied");
    } catch {
      setOutcome("refused");
    }
  }

  return <IconButton {...(outcome ? COPY_OUTCOMES[outcome] : { icon: "copy", label })} onClick={copy} />;
}
