import { messageOf, RunError } from '../base/errors.js';
import { describeOrigin, type Origin, type OriginInfo, placeOf } from '../base/origin.js';
import { type DeadLetterCode, Fatal, Rejection } from '../base/rejection.js';
import { throwSiteOf } from '../base/throw-site.js';
import { toJson } from '../formats/json/stringify.js';
import type { StepCounts } from './counts.js';
import type { Rules } from './rules.js';

/** A record that a step could not take, and why. */
export interface DeadLetter {
  step: string;
  code: DeadLetterCode;
  reason: string;
  origin: OriginInfo;
  record: unknown;
}

/** A record on which `thrown` was thrown: a `Rejection`, a `Fatal`, or anything from the user's code. */
export interface Trouble {
  thrown: unknown;
  record: unknown;
  origin: Origin;
}

/** Applies a step's `on_error` and keeps its counts. */
export class ErrorPolicy {
  constructor(
    private readonly rules: Rules,
    readonly files: readonly string[],
  ) {}

  /** The letter to write, the error that ends the run, or nothing when the record is skipped. */
  decide(step: string, counts: StepCounts, { thrown, record, origin }: Trouble): DeadLetter | RunError | undefined {
    const code = thrown instanceof Rejection ? thrown.code : 'error';
    const policy = code === 'late' ? 'dead_letter' : this.rules.onError[step];
    const reason = messageOf(thrown);
    const from = describeOrigin(origin, this.files);
    if (thrown instanceof Fatal) return new RunError(`step "${step}" ${reason}${cameFrom(from)}`, step);
    if (policy === 'fail') {
      const message = `step "${step}" failed: ${withSite(thrown)}.${cameFrom(from)}`;
      return new RunError(message, step);
    }
    if (code === 'error') counts.hint ??= `threw: ${withSite(thrown)}`;
    if (policy === 'skip') {
      counts.skipped++;
      return undefined;
    }
    counts.dead++;
    return { step, code, reason, origin: from, record: record ?? null };
  }
}

function withSite(thrown: unknown): string {
  const site = throwSiteOf(thrown);
  return site ? `${messageOf(thrown)} (${site})` : messageOf(thrown);
}

const cameFrom = (origin: OriginInfo) => (origin ? ` The record came from ${placeOf(origin)}.` : '');

export function deadLetterJson(letter: DeadLetter): string {
  try {
    return toJson(letter);
  } catch (error) {
    return toJson({ ...letter, record: `(cannot be written: ${messageOf(error)})` });
  }
}

/** For a record that reached a sink and cannot be written as JSON. */
export const unwritable = (error: unknown): Fatal =>
  new Fatal(`was given a record that cannot be written: ${messageOf(error)}.`);
