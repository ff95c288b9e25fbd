import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import "throughline/ui.css";
import { App } from "./app.tsx";
import "./page.css";
import { startSession } from "./session.ts";

startSession();

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
