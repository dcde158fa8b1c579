import type { Origin } from '../../pipeline/input.js';
import { fieldOf, isRecord } from '../../pipeline/keys.js';
import type { Order } from '../../pipeline/order.js';
import { decodeValue, encodeValue } from '../../pipeline/values/codec.js';
import { parseJson } from '../../pipeline/values/json-in.js';
import { pathsOf } from './lines.js';
import { NO_PATH, type Position, type Recall, Row } from './position.js';
import type { Section, SectionReader } from './sections.js';

/** Records per section of values, which keeps each string far below V8's limit. */
const SLICE = 20_000;

/** What a parcel's header says of one edge's rows. */
export interface RowsHeader {
  /** `values`: encoded. `text`: the JSON they were read from. Else `text`, and these fields again in columns. */
  form: 'values' | 'text' | { field: string; isNumeric: boolean }[];
  /** The distinct origins that are strings. The column holds -1 for the first, -2 for the second, and NaN for null. */
  origins: string[];
}

/** Indexes go as differences, which deflate to almost nothing when dense; paths take no room when all are empty. */
export function packPositions(indexes: ArrayLike<number>, paths: readonly Order[] | undefined): Section[] {
  const steps = new Uint32Array(indexes.length);
  for (let at = 0; at < steps.length; at++) steps[at] = indexes[at] - (at > 0 ? indexes[at - 1] : 0);
  const flat = new Float64Array(paths?.reduce((sum, path) => sum + 1 + path.length, 0) ?? 0);
  let at = 0;
  for (const path of paths ?? []) {
    flat[at++] = path.length;
    for (const part of path) flat[at++] = part;
  }
  return [steps, flat];
}

export function unpackPositions(sections: SectionReader): { indexes: Uint32Array; paths: Order[] | undefined } {
  const indexes = sections.uint32s();
  for (let at = 1; at < indexes.length; at++) indexes[at] += indexes[at - 1];
  const flat = sections.float64s();
  const paths: Order[] = [];
  for (let at = 0; at < flat.length; ) {
    const path: number[] = [];
    for (let left = flat[at++]; left > 0 && at < flat.length; left--) path.push(flat[at++]);
    paths.push(path);
  }
  return { indexes, paths: flat.length > 0 ? paths : undefined };
}

/** Throws `NotAValue`. With `fields`, the receiver is spared parsing the records: worth more bytes between threads. */
export function packRows(rows: readonly Row[], fields: readonly string[] | undefined, sections: Section[]): RowsHeader {
  const header: RowsHeader = { form: 'text', origins: [] };
  const indexes = new Uint32Array(rows.length);
  const times = new Float64Array(rows.length);
  const origins = new Float64Array(rows.length);
  let hasColumns = fields !== undefined;
  for (let at = 0; at < rows.length; at++) {
    const { index, time, origin, text, value } = rows[at];
    indexes[at] = index;
    times[at] = time;
    if (typeof origin === 'string' && origin !== header.origins.at(-1)) header.origins.push(origin);
    origins[at] = typeof origin === 'string' ? -header.origins.length : (origin ?? Number.NaN);
    if (typeof text !== 'string') header.form = 'values';
    if (!isRecord(value)) hasColumns = false;
  }
  sections.push(...packPositions(indexes, pathsOf(rows as readonly Position[])), times, origins);

  if (header.form === 'values') {
    for (let from = 0; from < rows.length; from += SLICE) {
      sections.push(encodeValue(rows.slice(from, from + SLICE).map((row) => row.value)));
    }
    return header;
  }
  sections.push(rows.map((row) => row.text).join('\n'));
  if (fields && hasColumns)
    header.form = fields.map((field) => ({ field, isNumeric: packColumn(rows, field, sections) }));
  return header;
}

function packColumn(rows: readonly Row[], field: string, sections: Section[]): boolean {
  const numbers = new Float64Array(rows.length);
  for (let at = 0; at < rows.length; at++) {
    const value = (rows[at].value as Record<string, unknown>)[field];
    if (typeof value !== 'number') {
      sections.push(encodeValue(rows.map((row) => fieldOf(row.value as Record<string, unknown>, field))));
      return false;
    }
    numbers[at] = value;
  }
  sections.push(numbers);
  return true;
}

export function unpackRows({ form, origins: names }: RowsHeader, sections: SectionReader): Row[] {
  const { indexes, paths } = unpackPositions(sections);
  const times = sections.float64s();
  const origins = sections.float64s();
  const rows: Row[] = [];
  for (let at = 0; at < indexes.length; at++) {
    const code = origins[at];
    const origin: Origin = code >= 0 ? code : code < 0 ? names[-code - 1] : null;
    rows.push(new Row(indexes[at], paths ? paths[at] : NO_PATH, undefined, times[at], origin, undefined));
  }

  if (form === 'values') {
    for (let at = 0; at < rows.length; )
      for (const value of decodeValue(sections.text()) as unknown[]) rows[at++].value = value;
  } else if (form === 'text') {
    sections
      .text()
      .split('\n')
      .forEach((text, at) => {
        rows[at].text = text;
        rows[at].value = parseJson(text);
      });
  } else unpackColumns(rows, form, recaller(indexes, sections.bytes()), sections);
  return rows;
}

function unpackColumns(
  rows: Row[],
  form: Exclude<RowsHeader['form'], string>,
  recall: Recall,
  sections: SectionReader,
) {
  const blank = Object.fromEntries(form.map(({ field }) => [field, null]));
  for (const row of rows) {
    row.value = { ...blank };
    row.text = recall;
  }
  for (const { field, isNumeric } of form) {
    const column = isNumeric ? sections.float64s() : (decodeValue(sections.text()) as unknown[]);
    for (let at = 0; at < rows.length; at++) (rows[at].value as Record<string, unknown>)[field] = column[at];
  }
}

/** The texts are not even decoded until a dead letter needs one. */
function recaller(indexes: Uint32Array, bytes: Buffer): Recall {
  let texts: Map<number, string> | undefined;
  return (index) => {
    texts ??= new Map(
      bytes
        .toString()
        .split('\n')
        .map((text, at) => [indexes[at], text]),
    );
    return parseJson(texts.get(index) as string);
  };
}
