import { inspect } from 'node:util';
import { RunError } from '../../base/errors.js';
import { decodeValue } from '../../base/values/codec.js';
import type { Mismatch } from './transcript.js';
import type { Call, Violation } from './watcher.js';

const SHOWN_CHARS = 300;

/** Long text cut down to the part around `at`. */
function excerpt(text: string, at = 0): string {
  const start = Math.max(0, Math.min(at - SHOWN_CHARS / 2, text.length - SHOWN_CHARS));
  return `${start > 0 ? '...' : ''}${text.slice(start, start + SHOWN_CHARS)}${start + SHOWN_CHARS < text.length ? '...' : ''}`;
}

/** Both texts, each cut down to the part where they first differ. */
function contrast(a: string, b: string): [string, string] {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return [excerpt(a, at), excerpt(b, at)];
}

const show = (encoded: string) =>
  inspect(decodeValue(encoded), {
    depth: null,
    compact: true,
    breakLength: Infinity,
    maxArrayLength: null,
    maxStringLength: null,
  });

const resultsOf = (call: Call | undefined) =>
  call?.results.map(([what, encoded]) => `${what} ${show(encoded)}`).join(', ') || 'gave nothing';

function finding({ step, origin, records }: Call, problem: string, details: string[] = []): RunError {
  const lines = [
    `step "${step}" ${problem}`,
    `at:     ${origin && 'file' in origin ? `${origin.file}:${origin.line}` : 'a move of the clock, or the end of input'}`,
    ...records.map((record) => `given:  ${excerpt(show(record))}`),
    ...details,
  ];
  return new RunError(lines.join('\n  '), step);
}

export const violationError = ({ call, problem }: Violation): RunError => finding(call, problem);

const isSame = (a: Call, b: Call | undefined) =>
  a.step === b?.step &&
  a.results.length === b.results.length &&
  a.results.every(([what, encoded], at) => what === b.results[at][0] && encoded === b.results[at][1]);

/** The engine is deterministic, so the first call that differs between two runs is the one to blame. */
export function differenceError(
  first: readonly Call[],
  second: readonly Call[],
  problem: string,
): RunError | undefined {
  const at = first.findIndex((call, index) => !isSame(call, second[index]));
  if (at < 0) return undefined;
  const [once, again] = contrast(resultsOf(first[at]), resultsOf(second[at]));
  return finding(first[at], problem, [`first:  ${once}`, `again:  ${again}`]);
}

/** `output` is a sink's name, or undefined for the dead letters. */
export function mismatchError(output: string | undefined, { number, origin, expected, actual }: Mismatch): RunError {
  const [sequential, parallel] = contrast(expected ?? 'no such record', actual ?? 'no such record');
  const lines = [
    `${output === undefined ? 'the dead letters differ' : `sink "${output}" differs`} in the parallel run, at record ${number}. ` +
      'Look for a step that reuses an object it has returned, or depends on its thread.',
    ...(origin && 'file' in origin ? [`from:        ${origin.file}:${origin.line}`] : []),
    `sequential:  ${sequential}`,
    `parallel:    ${parallel}`,
  ];
  return new RunError(lines.join('\n  '), output);
}
