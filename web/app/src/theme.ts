import { useEffect, useLayoutEffect, useState } from "react";
import type { Theme } from "throughline/ui";
import { Stored } from "./stored.ts";

export const THEMES = ["system", "light", "dark"] as const;

const storedTheme = new Stored("theme");

function read(): Theme {
  return THEMES.find((theme) => theme === storedTheme.get()) ?? "system";
}

export function useTheme(): [Theme, (theme: Theme) => void] {
  const [theme, setTheme] = useState(read);
  useEffect(() => {
    const stop = new AbortController();
    storedTheme.watch(() => setTheme(read()), stop.signal);
    return () => stop.abort();
  }, []);
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  return [
    theme,
    (next) => {
      storedTheme.set(next);
      setTheme(next);
    },
  ];
}
