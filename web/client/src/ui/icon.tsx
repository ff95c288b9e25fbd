import type { ReactNode } from "react";

const RING = "M10 2.75a7.25 7.25 0 1 0 0 14.5 7.25 7.25 0 0 0 0-14.5";
const FRAME =
  "M5 3.75h10A2.25 2.25 0 0 1 17.25 6v8A2.25 2.25 0 0 1 15 16.25H5A2.25 2.25 0 0 1 2.75 14V6A2.25 2.25 0 0 1 5 3.75";

const PATHS = {
  alert: `${RING}M10 6.25v4.25M10 13.5v.1`,
  ban: `${RING}M5 5l10 10`,
  check: "M4.5 10.5l3.75 3.75 7.25-8.5",
  chevron: "M8 5.5l4.5 4.5L8 14.5",
  clock: `${RING}M10 6v4l2.5 2`,
  close: "M5 5l10 10M15 5L5 15",
  code: "M6.5 6l-4 4 4 4M13.5 6l4 4-4 4M11.25 4.5l-2.5 11",
  copy: "M9 7h6a2 2 0 0 1 2 2v6a2 2 0 0 1-2 2H9a2 2 0 0 1-2-2V9a2 2 0 0 1 2-2M13 7V5a2 2 0 0 0-2-2H5a2 2 0 0 0-2 2v6a2 2 0 0 0 2 2h2",
  done: `${RING}M7 10.25l2.25 2.25L13 7.75`,
  down: "M10 4v12M5 11l5 5 5-5",
  download: "M10 3v9.5M6 8.75l4 4 4-4M4 16.5h12",
  file: "M11.25 2.75H6.5a2 2 0 0 0-2 2v10.5a2 2 0 0 0 2 2h7a2 2 0 0 0 2-2V7zM11.25 2.75V7h4.25",
  image: `${FRAME}M3 13.5L7.5 9l7 7M13 7.75v.1`,
  info: `${RING}M10 13.75V9.5M10 6.5v.1`,
  leave: "M8 3.5H5.5a2 2 0 0 0-2 2v9a2 2 0 0 0 2 2H8M8.5 10H17M13.5 6.5L17 10l-3.5 3.5",
  moon: "M16.75 11.75A7 7 0 1 1 8.25 3.25a6.1 6.1 0 0 0 8.5 8.5",
  pencil: "M3.5 16.5l.75-3.5 9-9a1.95 1.95 0 0 1 2.75 2.75l-9 9zM12 5.25L14.75 8",
  plus: "M10 4v12M4 10h12",
  question: `${RING}M7.9 8a2.1 2.1 0 1 1 3.2 1.8c-.7.4-1.1.8-1.1 1.4M10 13.9v.1`,
  retry: "M16.25 10a6.25 6.25 0 1 1-1.9-4.5L16.25 7.5M16.25 3.5v4h-4",
  ring: RING,
  screen:
    "M4.75 3.75h10.5a2 2 0 0 1 2 2v5.5a2 2 0 0 1-2 2H4.75a2 2 0 0 1-2-2v-5.5a2 2 0 0 1 2-2M10 13.25v3.5M7 16.75h6",
  shield: "M10 2.5l6.25 2.25v5c0 3.75-2.75 6.5-6.25 7.75-3.5-1.25-6.25-4-6.25-7.75v-5zM10 6.75v3.5M10 13v.1",
  sidebar: `${FRAME}M7.75 3.75v12.5`,
  spinner: "M10 2.75A7.25 7.25 0 1 1 2.75 10",
  stop: "M6.5 5.5h7a1 1 0 0 1 1 1v7a1 1 0 0 1-1 1h-7a1 1 0 0 1-1-1v-7a1 1 0 0 1 1-1",
  sun: "M10 6.75a3.25 3.25 0 1 0 0 6.5 3.25 3.25 0 0 0 0-6.5M10 2.25v1.5M10 16.25v1.5M2.25 10h1.5M16.25 10h1.5M4.5 4.5l1 1M14.5 14.5l1 1M4.5 15.5l1-1M14.5 5.5l1-1",
  trash: "M3.5 5.5h13M7.75 5.5V3.25h4.5V5.5M5 5.5l.65 9.85a1.5 1.5 0 0 0 1.5 1.4h5.7a1.5 1.5 0 0 0 1.5-1.4L15 5.5",
  up: "M10 16V4M5 9l5-5 5 5",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className="tl-icon" data-icon={name} viewBox="0 0 20 20" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
