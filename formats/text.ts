import { UsageError } from '../base/errors.js';
import { lineFormat } from './line-format.js';

export const text = lineFormat({ parse: (line) => line, print: textLine });

export function textLine(record: unknown): string {
  if (typeof record === 'string' && !/\n|\r$/.test(record)) return record;
  throw new UsageError("a record was not sent: with format 'text' it must be a string without line breaks.");
}
