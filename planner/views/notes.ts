import { placeOf } from '../../base/origin.js';
import { counted, figure } from '../../base/words.js';
import type { Metrics, MissingField, SourceDisorder, StepMetrics } from '../../pipeline/counts.js';

/** What a user should know about a run that its output does not show. Each note is a sentence or two about one step. */
export function notesOf(metrics: Metrics): string[] {
  return Object.entries(metrics).flatMap(([name, step]) => stepNotes(step).map((note) => `step "${name}" ${note}`));
}

function stepNotes(step: StepMetrics): string[] {
  const { hint, skipped, droppedTimers, late, missing = [], disorder = [] } = step;
  return [
    ...(hint ? [hint] : []),
    ...(skipped > 0 ? [`skipped ${counted(skipped, 'record')}.`] : []),
    ...(droppedTimers > 0 ? [`dropped ${counted(droppedTimers, 'timer')} set during the final flush.`] : []),
    ...missing.flatMap((field) => missingNote(field, step)).sort(),
    ...(late > 0 ? disorder.map((it) => `had ${counted(late, 'late record')}. ${whyLate(it)}`).sort() : []),
  ];
}

const NO_MATCH = 'Such records match nothing in a join or a lookup, and share one key elsewhere.';

/** Only what is mostly missing is worth a note: that is a wrong name more often than an optional field. */
function missingNote({ role, name, count }: MissingField, { in: all, rightIn = 0 }: StepMetrics): string[] {
  const records = role === 'right key' ? rightIn : all - rightIn;
  if (2 * count <= records) return [];
  const share = `in ${figure(count)} of ${counted(records, 'record')}`;
  if (role === 'selector')
    return [`got null or undefined from the function of "${name}" ${share}. Check what it reads.`];
  if (role === 'row') {
    const advice =
      'If that is unexpected, check that the table was fed, and that its key has the same type: 7 is not "7".';
    return [`found no row of table "${name}" for ${figure(count)} of ${counted(records, 'record')}. ${advice}`];
  }
  if (role === 'field') return [`found the field "${name}" missing or null ${share}. Check its name.`];
  const side = role === 'right key' ? ' of its right input' : '';
  return [`found the key field "${name}" missing or null ${share}${side}. ${NO_MATCH} Check its name.`];
}

function whyLate({ source, behindMs, time, origin }: SourceDisorder): string {
  const when = new Date(time).toJSON();
  const remedy = `lateness: '${durationOfAtLeast(behindMs)}' on source "${source}" would have let them in`;
  if (origin === null) {
    return `Their shard had been silent, so the clock had gone on to ${when} without it. A ${remedy}, as may a longer runner_idle_time.`;
  }
  // The clock's time is not always the record's own: on a live stream it stops at the record's arrival.
  return `The record at ${placeOf(origin)} moved the clock furthest ahead of them, to ${when}. If its time is right, a ${remedy}.`;
}

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 });

/** Rounded up, in the largest unit that adds no more than a fifth. */
function durationOfAtLeast(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => Math.ceil(ms / size) * size <= 1.2 * ms) ?? ['ms', 1];
  return `${Math.ceil(ms / size)}${unit}`;
}
