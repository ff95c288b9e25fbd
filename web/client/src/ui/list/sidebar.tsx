import { type ReactNode, useEffect, useRef } from "react";
import { IconButton } from "../buttons.js";
import { Icon } from "../icon.js";
import { ConversationList, type ConversationListProps } from "./conversation-list.js";

interface SidebarProps extends ConversationListProps {
  /** Whether it lies over the thread, for lack of room beside it. */
  isDrawer: boolean;
  header: ReactNode;
  footer: ReactNode;
  onNew(): void;
  onClose(): void;
}

export function Sidebar({ isDrawer, header, footer, onNew, onClose, ...list }: SidebarProps): ReactNode {
  const panel = (
    <nav className="tl-sidebar" aria-label="Conversations">
      <div className="tl-bar">
        <div className="tl-one-line">{header}</div>
        <IconButton icon="sidebar" label="Hide conversations" onClick={onClose} />
      </div>
      <button type="button" className="tl-new" onClick={onNew}>
        <Icon name="plus" />
        New chat
      </button>
      <ConversationList {...list} />
      {footer}
    </nav>
  );
  return isDrawer ? <Drawer onClose={onClose}>{panel}</Drawer> : panel;
}

/** A modal dialog holds the focus, closes on Escape and gives the focus back. */
function Drawer({ onClose, children }: { onClose(): void; children: ReactNode }): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: Escape does what a click on the backdrop does
    <dialog
      ref={dialog}
      className="tl-drawer"
      aria-label="Conversations"
      onClose={(event) => event.target === dialog.current && onClose()}
      onClick={(event) => event.target === dialog.current && onClose()}
    >
      {children}
    </dialog>
  );
}
