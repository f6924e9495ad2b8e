import { sleep, type WorkflowInterceptors } from "@temporalio/workflow";

/** For a server that cannot skip time: the signal `skip` takes its milliseconds off the workflow's running timers. */
export function interceptors(): WorkflowInterceptors {
  const waiting: ((ms: number) => void)[] = [];
  return {
    inbound: [
      {
        async handleSignal(input, next) {
          if (input.signalName !== "skip") return next(input);
          for (const shorten of waiting.splice(0)) shorten(input.args[0] as number);
        },
      },
    ],
    outbound: [
      {
        startTimer(input, next) {
          const due = Date.now() + input.durationMs;
          const skipped = new Promise<number>((resolve) => waiting.push(resolve));
          const timer = next(input);
          const shortened = Promise.race([timer, skipped]).then((ms) => {
            return ms === undefined ? undefined : sleep(Math.max(1, due - ms - Date.now()));
          });
          return Promise.race([timer, shortened]);
        },
      },
    ],
  };
}
