import { isUtf8 } from 'node:buffer';
import { UsageError } from '../../base/errors.js';
import { decodingText, startsAsUtf8Object } from '../encoding.js';
import type { Entry, Format, LineBudget } from '../format.js';
import { frameAll } from '../framing.js';
import { MIB } from '../limits.js';
import { entriesIn, LineFramer, linesOf, withoutLineEnd } from '../lines.js';
import { INDENTED, jsonFramer, jsonLinesFramer } from './framer.js';
import { isJson, whyNotJson } from './parse.js';
import { jsonScanner } from './scanner.js';
import { BLOCK_BYTES, mayHoldSeveral, splitJson, validValuesIn } from './splitter.js';
import { toJson } from './stringify.js';

/** A line break cannot be inside a JSON string, so it is only ever white space. */
const oneLine = (json: string) => json.replace(/[\r\n]+/g, ' ');

export const jsonl: Format = {
  frame: (origin, { extension }) => decodingText(() => jsonFramer(origin, extension === 'json')),
  decode({ origin, bytes }) {
    const entries: Entry[] = [];
    for (const line of linesOf(bytes)) {
      if (!(line.charCodeAt(0) > 32) && line.trim() === '') origin++;
      else if (!mayHoldSeveral(line)) entries.push({ origin: origin++, json: line });
      else for (const entry of splitJson(line, origin++)) entries.push(entry);
    }
    return entries;
  },
  scanner: jsonScanner,
  holdsJson: true,
  readRecord(bytes, budget) {
    // Nearly every record is one object on one line, which needs no framer.
    const json = startsAsUtf8Object(bytes) && bytes.length <= MIB && isUtf8(bytes) && withoutLineEnd(bytes.toString());
    if (json && !json.includes('\n')) return readLine(json, budget);
    return readIndented(bytes, budget) ?? readLines(bytes, budget);
  },
  readLogMessage: readLine,
  writeRecord: (raw) => ({ line: 'json' in raw ? oneLine(raw.json) : toJson(raw.value) }),
  // Each value keeps its own text, so that large integers keep their digits.
  splitBody: (body) => valuesInBody(body).map((json) => oneLine(json).trim()),
};

/** The line itself has been counted already, so only its further values are. */
function readLine(line: string, budget: LineBudget): Entry[] {
  const entries = splitJson(line, 0, budget.left + 1);
  budget.spend(entries.length - 1);
  return entries;
}

/** Undefined unless the bytes are JSON that cannot be read a line at a time. */
function readIndented(bytes: Buffer, budget: LineBudget): Entry[] | undefined {
  const framer = decodingText(() => new LineFramer(0));
  const pieces = frameAll(framer, bytes);
  if (!pieces.every((piece) => 'bytes' in piece)) return undefined;
  const text = pieces.map((piece) => piece.bytes.toString()).join('');
  if (!text.slice(0, -1).includes('\n')) return undefined;
  const values = isJson(text) ? [text] : INDENTED.test(text) ? validValuesIn(text, budget.left) : undefined;
  if (values) budget.spend(values.length - 1);
  return values?.map((json) => ({ origin: 0, json }));
}

function readLines(bytes: Buffer, budget: LineBudget): Entry[] {
  const framer = decodingText(() => jsonLinesFramer(0));
  const entries: Entry[][] = [];
  for (let at = 0; at < bytes.length + BLOCK_BYTES; at += BLOCK_BYTES) {
    const pieces = at < bytes.length ? framer.push(bytes.subarray(at, at + BLOCK_BYTES)) : framer.end();
    for (const piece of pieces) {
      if ('part' in piece) budget.spend(1);
      entries.push(entriesIn([piece], (line) => (line.trim() === '' ? [] : readLine(line, budget))));
    }
  }
  return entries.flat();
}

function valuesInBody(body: string): string[] {
  if (isJson(body)) return [body];
  const values: string[][] = [];
  for (const [index, line] of body.split('\n').entries()) {
    const inLine = line.trim() === '' ? [] : validValuesIn(line);
    if (inLine) values.push(inLine);
    else {
      const indented = validValuesIn(body);
      if (indented) return indented;
      const problems = splitJson(line, 0).map((entry) => 'json' in entry && whyNotJson(entry.json));
      const where = `Line ${index + 1}: ${problems.find(Boolean)}`;
      throw new UsageError(`The body is neither one JSON value nor JSON Lines. ${where}`);
    }
  }
  return values.flat();
}
