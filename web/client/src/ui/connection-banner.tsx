import { memo, type ReactNode } from "react";
import { useClient, useConnection } from "../react/index.js";
import { Button } from "./buttons.js";
import { Icon } from "./icon.js";

const NOTICES: Record<string, string> = {
  offline: "You are offline. Reconnecting…",
  unauthorized: "Your session has ended. Sign in again to go on.",
};

export const ConnectionBanner = memo(function ConnectionBanner(): ReactNode {
  const client = useClient();
  const connection = useConnection();
  const notice = NOTICES[connection];
  return (
    <div role="status">
      {notice && (
        <div className="tl-banner">
          <Icon name={connection === "offline" ? "spinner" : "alert"} />
          <span>{notice}</span>
          <Button onClick={() => client.reconnect()}>Try now</Button>
        </div>
      )}
    </div>
  );
});
