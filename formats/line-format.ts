import { messageOf, UsageError } from '../base/errors.js';
import { decodingText } from './encoding.js';
import type { Entry, Format } from './format.js';
import { frameAll } from './framing.js';
import { valueIn } from './json/parse.js';
import { entriesIn, LineFramer, linesOf, withoutLineEnd } from './lines.js';

export interface LineSyntax extends Pick<Format, 'extensions'> {
  /** Returns the line's record, or undefined to skip the line. Throwing makes the line a dead letter. */
  parse(line: string): unknown;
  /** The reverse of `parse`, without a line end. It throws a UsageError for a record that it cannot write. */
  print(record: unknown): string;
}

/** A text format that has one record on each line. */
export function lineFormat({ extensions, parse, print }: LineSyntax): Format {
  const read = (line: string, origin = 0): Entry[] => {
    try {
      const value = parse(line);
      return value === undefined ? [] : [{ origin, value }];
    } catch (error) {
      return [{ origin, text: line, unreadable: messageOf(error) }];
    }
  };
  const write = (record: unknown) => {
    const line = print(record);
    if (/\n|\r$/.test(line)) throw new UsageError('a record has a line break in it, which its format cannot hold.');
    return line;
  };
  const frame = (origin: number) => decodingText(() => new LineFramer(origin));
  return {
    extensions,
    frame,
    decode({ origin, bytes }) {
      const entries: Entry[] = [];
      for (const line of linesOf(bytes)) for (const entry of read(line, origin++)) entries.push(entry);
      return entries;
    },
    readRecord: (bytes) => (bytes.length === 0 ? read('') : entriesIn(frameAll(frame(0), bytes), read)),
    readLogMessage: (message) => read(withoutLineEnd(message)),
    writeRecord: (raw) => ({ line: write(valueIn(raw)) }),
    splitBody: (body) => body.replace(/\n$/, '').split('\n'),
    encoder: () => ({ encode: (record) => `${write(record)}\n` }),
  };
}
