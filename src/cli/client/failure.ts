export const EXIT = { failed: 1, usage: 2, unavailable: 3 } as const;

/** A failure that the user can act on, so it is printed without a stack. */
export class CommandError extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode: number = EXIT.failed) {
    super(message);
    this.exitCode = exitCode;
  }
}
