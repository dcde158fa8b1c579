/** The family of errors whose message is written for the user: it names the cause and the fix. */
export class ShardlineError extends Error {
  override name = 'ShardlineError';
}

/** The request itself is wrong: an option, a path, the pipeline or its config. Nothing has run. */
export class UsageError extends ShardlineError {
  override name = 'UsageError';
}

/** Everything that is wrong with a pipeline's graph. */
export class PipelineError extends UsageError {
  override name = 'PipelineError';

  constructor(readonly problems: readonly string[]) {
    super(problems.join('\n'));
  }
}

/** A run stopped. `step` is set when one step is to blame. */
export class RunError extends ShardlineError {
  override name = 'RunError';

  constructor(
    message: string,
    readonly step?: string,
  ) {
    super(message);
  }
}

/** The message of whatever was thrown, which need not be an Error. */
export function messageOf(thrown: unknown): string {
  try {
    const message = (thrown as { message?: unknown } | null | undefined)?.message;
    if (typeof message === 'string' && message !== '') return message;
    return typeof thrown === 'object' && !(thrown instanceof Error) ? JSON.stringify(thrown) : String(thrown);
  } catch {
    return 'a value that cannot be printed was thrown';
  }
}
