import type { Origin } from '../../pipeline/input.js';
import type { Order } from '../../pipeline/order.js';
import { decodeValue, encodeValue } from '../../pipeline/values/codec.js';
import { parseJson } from '../../pipeline/values/json-in.js';
import { objectMaker } from '../../pipeline/values/object-maker.js';
import { pathsOf } from './lines.js';
import { indexesOf, NO_PATH, noRows, type Projection, Row } from './position.js';
import type { Section, SectionReader } from './sections.js';

/** Records per section of values, which keeps each string far below V8's limit. */
const SLICE = 20_000;

/** What a parcel's header says of one edge's rows. */
export interface RowsHeader {
  /** `values`: encoded. `text`: the JSON they were read from. Else a column for each field of their projection. */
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

/** Throws `NotAValue`. */
export function packRows(rows: readonly Row[], whole: (row: Row) => unknown, sections: Section[]): RowsHeader {
  const names: string[] = [];
  const times = new Float64Array(rows.length);
  const origins = new Float64Array(rows.length);
  for (let at = 0; at < rows.length; at++) {
    const { time, origin } = rows[at];
    times[at] = time;
    if (typeof origin === 'string' && origin !== names.at(-1)) names.push(origin);
    origins[at] = typeof origin === 'string' ? -names.length : (origin ?? Number.NaN);
  }
  sections.push(...packPositions(indexesOf(rows), pathsOf(rows)), times, origins);
  return { form: packValues(rows, whole, sections), origins: names };
}

function packValues(rows: readonly Row[], whole: (row: Row) => unknown, sections: Section[]): RowsHeader['form'] {
  const projection = rows[0].text;
  if (typeof projection === 'object' && rows.every((row) => row.text === projection)) {
    return projection.map((field) => ({ field, isNumeric: packColumn(rows, field, sections) }));
  }
  if (rows.every((row) => typeof row.text === 'string')) {
    sections.push(rows.map((row) => row.text).join('\n'));
    return 'text';
  }
  for (let from = 0; from < rows.length; from += SLICE)
    sections.push(encodeValue(rows.slice(from, from + SLICE).map(whole)));
  return 'values';
}

function packColumn(rows: readonly Row[], field: string, sections: Section[]): boolean {
  const numbers = new Float64Array(rows.length);
  for (let at = 0; at < rows.length; at++) {
    const value = (rows[at].value as Record<string, unknown>)[field];
    if (typeof value !== 'number') {
      sections.push(encodeValue(rows.map((row) => (row.value as Record<string, unknown>)[field])));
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
  const rows = noRows();
  for (let at = 0; at < indexes.length; at++) {
    const code = origins[at];
    const origin: Origin = code >= 0 ? unboxed(code) : code < 0 ? names[-code - 1] : null;
    rows.push(new Row(indexes[at] | 0, paths ? paths[at] : NO_PATH, undefined, times[at], origin, undefined));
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
  } else unpackColumns(rows, form, sections);
  return rows;
}

/** One for each source at most. The same array each time lets the rows go on in columns. */
const projections = new Map<string, { fields: Projection; make: ReturnType<typeof objectMaker> }>();

function unpackColumns(rows: Row[], form: Exclude<RowsHeader['form'], string>, sections: SectionReader): void {
  const names = form.map(({ field }) => field);
  const id = JSON.stringify(names);
  const { fields, make } = projections.get(id) ?? { fields: names, make: objectMaker(names) };
  projections.set(id, { fields, make });
  const columns = form.map(({ isNumeric }) =>
    isNumeric ? sections.float64s() : (decodeValue(sections.text()) as unknown[]),
  );
  const values: unknown[] = form.map(() => undefined);
  for (let at = 0; at < rows.length; at++) {
    for (let field = 0; field < columns.length; field++) values[field] = unboxed(columns[field][at]);
    rows[at].value = make(values);
    rows[at].text = fields;
  }
}

/** A whole number read from a Float64Array is boxed, which slows every Map that it then keys. */
const unboxed = <T>(value: T) => (typeof value === 'number' && Object.is(value | 0, value) ? value | 0 : value);
