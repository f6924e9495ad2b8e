/** Under `npm start`, one Ctrl-C arrives twice: from the terminal, and again from npm. */
const ECHO_MS = 1000;

/** Resolves at the first SIGINT or SIGTERM. A later Ctrl-C ends the process at once. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    function onSignal(signal: NodeJS.Signals): void {
      firstAt ??= Date.now();
      if (signal === "SIGINT" && Date.now() - firstAt > ECHO_MS) process.exit(130);
      resolve();
    }
    process.on("SIGINT", onSignal).on("SIGTERM", onSignal);
  });
}
