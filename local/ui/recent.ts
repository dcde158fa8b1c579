import type { DeadLetter } from '../../pipeline/dead-letter.js';
import { printable } from '../../planner/views/labels.js';

const KEPT_LINES = 30;
const SHOWN_CHARACTERS = 400;
const LF = 10;
const RECORD_FIELD = ',"record":';

const shown = (text: string) =>
  printable(text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text);

/** The last few of some JSON lines, newest first. The others are never decoded. */
function lastLines(jsonLines: Uint8Array): string[] {
  const bytes = Buffer.from(jsonLines.buffer, jsonLines.byteOffset, jsonLines.length);
  const lines: string[] = [];
  for (let end = bytes.length - 1; end > 0 && lines.length < KEPT_LINES; ) {
    const start = bytes.lastIndexOf(LF, end - 1) + 1;
    lines.push(bytes.toString('utf8', start, end));
    end = start - 1;
  }
  return lines;
}

/** The newest outputs and dead letters, cut to a size for showing. */
export class Recent {
  output: { sink: string; text: string }[] = [];
  deadLetters: { step: string; code: string; reason: string; text: string }[] = [];

  addOutput(sink: string, jsonLines: Uint8Array): void {
    const added = lastLines(jsonLines).map((line) => ({ sink, text: shown(line) }));
    this.output = [...added, ...this.output].slice(0, KEPT_LINES);
  }

  addDeadLetters(jsonLines: Uint8Array): void {
    const added = lastLines(jsonLines).map((line) => {
      const { step, code, reason } = JSON.parse(line) as DeadLetter;
      // The record is a letter's last field. As text, its big integers keep their digits.
      const record = line.slice(line.indexOf(RECORD_FIELD) + RECORD_FIELD.length, -1);
      return { step, code, reason: shown(reason), text: shown(record) };
    });
    this.deadLetters = [...added, ...this.deadLetters].slice(0, KEPT_LINES);
  }
}
