export type DeadLetterCode = 'unreadable' | 'schema' | 'time' | 'key' | 'error' | 'late' | 'crash';

/** Thrown by the engine about one record. Not an Error, because a stack would cost more than the record does. */
export class Rejection {
  constructor(
    readonly code: DeadLetterCode,
    readonly message: string,
  ) {}
}

/** Stops the run whatever `on_error` says, because going on could give a wrong result. */
export class Fatal {
  constructor(readonly message: string) {}
}
