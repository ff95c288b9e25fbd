import type { ReactNode } from "react";
import type { CallStatus } from "../../wire.generated.js";
import { Icon, type IconName } from "../icon.js";

export const STATUSES: Record<CallStatus, [IconName, string]> = {
  identified: ["spinner", "Preparing"],
  executing: ["spinner", "Running"],
  interrupted: ["clock", "Waiting"],
  completed: ["done", "Done"],
  failed: ["alert", "Failed"],
  rejected: ["ban", "Rejected"],
  cancelled: ["ban", "Cancelled"],
};

export function StatusIcon({ status }: { status: CallStatus }): ReactNode {
  return (
    <span className="tl-call-icon" data-status={status}>
      <Icon name={STATUSES[status][0]} />
    </span>
  );
}
