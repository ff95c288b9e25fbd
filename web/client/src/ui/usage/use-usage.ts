import { useEffect, useState } from "react";
import type { ThroughlineError } from "../../error.js";
import { fetchUsage } from "../../extras/index.js";
import { useAgentSubscription, useClient, useConnection } from "../../react/index.js";
import type { UsageReport } from "../../wire.generated.js";
import { hasRested } from "../runs.js";

export interface UseUsageResult {
  /** Undefined until the first answer. */
  report?: UsageReport;
  error?: ThroughlineError;
}

/** What the user has spent. It is fetched again after each model call or run in any conversation, and after an outage. */
export function useUsage(days?: number): UseUsageResult {
  const client = useClient();
  const isLive = useConnection() === "live";
  const [result, setResult] = useState<UseUsageResult>({});
  const [round, setRound] = useState(0);
  useAgentSubscription({
    handleAgentEvent(event) {
      if (hasRested(event) || event.type === "usage") setRound((count) => count + 1);
    },
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: `isLive` and `round` say when the report may be stale
  useEffect(() => {
    let isCurrent = true;
    fetchUsage(client, days).then(
      (report) => isCurrent && setResult({ report }),
      (error) => isCurrent && setResult(({ report }) => ({ report, error })),
    );
    return () => {
      isCurrent = false;
    };
  }, [client, days, isLive, round]);
  return result;
}
