import { useCallback, useState } from "react";

export interface Command {
  isBusy: boolean;
  /** Why the latest attempt failed. */
  failure: string | undefined;
  run(action: () => unknown): Promise<void>;
}

/** Tracks a command, so that its refusal can be shown beside the control that gave it. */
export function useCommand(): Command {
  const [state, setState] = useState<Omit<Command, "run">>({ isBusy: false, failure: undefined });
  const run = useCallback(async (action: () => unknown): Promise<void> => {
    setState({ isBusy: true, failure: undefined });
    try {
      await action();
      setState({ isBusy: false, failure: undefined });
    } catch (error) {
      setState({ isBusy: false, failure: error instanceof Error ? error.message : String(error) });
    }
  }, []);
  return { ...state, run };
}
