import { type ReactNode, useEffect, useRef } from "react";

interface ModalProps {
  className: string;
  label: string;
  onClose(): void;
  children: ReactNode;
}

/** A modal dialog holds the focus, closes on Escape and gives the focus back. */
export function Modal({ className, label, onClose, children }: ModalProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: Escape does what a click on the backdrop does
    <dialog
      ref={dialog}
      className={className}
      aria-label={label}
      onClose={(event) => event.target === dialog.current && onClose()}
      onClick={(event) => event.target === dialog.current && dialog.current.close()}
    >
      {children}
    </dialog>
  );
}
