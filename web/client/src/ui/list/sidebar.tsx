import type { ReactNode } from "react";
import { IconButton } from "../buttons.js";
import { Icon } from "../icon.js";
import { Modal } from "../modal.js";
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
  if (!isDrawer) return panel;
  return (
    <Modal className="tl-drawer" label="Conversations" onClose={onClose}>
      {panel}
    </Modal>
  );
}
