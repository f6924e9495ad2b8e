import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { startSession } from "./session/token.ts";
import "./styles/index.css";

startSession();
createRoot(document.getElementById("root") as HTMLElement).render(<App />);
