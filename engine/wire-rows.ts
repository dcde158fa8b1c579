import type { Order } from '../base/order.js';
import type { Origin } from '../base/origin.js';
import type { Section, SectionReader } from '../base/sections.js';
import { decodeValue, encodeValue } from '../base/values/codec.js';
import { unboxed } from '../base/values/object-maker.js';
import { parseJson } from '../formats/json/parse.js';
import { FIXED_OTHERS, type Path, projectionOf } from '../formats/projection.js';
import { pathsOf } from './lines.js';
import { PackedRows, type Rows } from './packed-rows.js';
import { indexesOf, NO_PATH, noRows, Row } from './position.js';

/** Records per section of values, which keeps each string far below V8's limit. */
const SLICE = 20_000;

/** What a parcel's header says of one edge's rows. Projected rows only go between threads. */
export type RowsHeader =
  | { form: 'projected'; paths: readonly Path[] }
  | {
      /** `values`: encoded. `text`: the JSON they were read from. */
      form: 'values' | 'text';
      /** The distinct origins that are strings. The column holds -1 for the first, -2 for the second, and NaN for null. */
      origins: string[];
    };

/**
 * Indexes are stored as differences, which compress to almost nothing when dense. Paths take no room when all are
 * empty.
 */
export function packPositions(indexes: ArrayLike<number>, paths: readonly Order[] | undefined): Section[] {
  const deltas = new Uint32Array(indexes.length);
  for (let at = 0; at < deltas.length; at++) deltas[at] = indexes[at] - (at > 0 ? indexes[at - 1] : 0);
  return [deltas, packPaths(paths)];
}

function packPaths(paths: readonly Order[] | undefined): Float64Array {
  const flat = new Float64Array(paths?.reduce((sum, path) => sum + 1 + path.length, 0) ?? 0);
  let at = 0;
  for (const path of paths ?? []) {
    flat[at++] = path.length;
    for (const part of path) flat[at++] = part;
  }
  return flat;
}

export function unpackPositions(sections: SectionReader): { indexes: Uint32Array; paths: Order[] | undefined } {
  const indexes = sections.uint32s();
  for (let at = 1; at < indexes.length; at++) indexes[at] += indexes[at - 1];
  return { indexes, paths: unpackPaths(sections.float64s()) };
}

function unpackPaths(flat: Float64Array): Order[] | undefined {
  const paths: Order[] = [];
  for (let at = 0; at < flat.length; ) {
    const path: number[] = [];
    for (let left = flat[at++]; left > 0 && at < flat.length; left--) path.push(flat[at++]);
    paths.push(path);
  }
  return flat.length > 0 ? paths : undefined;
}

/** Throws `NotAValue`. */
export function packRows(rows: Rows, sections: Section[]): RowsHeader {
  if (!(rows instanceof PackedRows)) return packWhole(rows, sections);
  sections.push(rows.filled, encodeValue(rows.others.slice(FIXED_OTHERS.length)), packPaths(rows.paths));
  return { form: 'projected', paths: rows.projection.paths };
}

function packWhole(rows: readonly Row[], sections: Section[]): RowsHeader {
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
  return { form: packValues(rows, sections), origins: names };
}

function packValues(rows: readonly Row[], sections: Section[]): 'values' | 'text' {
  if (rows.every((row) => typeof row.asRead === 'string')) {
    sections.push(rows.map((row) => row.asRead).join('\n'));
    return 'text';
  }
  for (let from = 0; from < rows.length; from += SLICE)
    sections.push(encodeValue(rows.slice(from, from + SLICE).map((row) => row.value)));
  return 'values';
}

export function unpackRows(header: RowsHeader, sections: SectionReader): Rows {
  if (header.form === 'projected') {
    const [numbers, others] = [sections.float64s(), FIXED_OTHERS.concat(decodeValue(sections.text()))];
    return new PackedRows(projectionOf(header.paths), numbers, others, unpackPaths(sections.float64s()));
  }
  const { form, origins: names } = header;
  const { indexes, paths } = unpackPositions(sections);
  const times = sections.float64s();
  const origins = sections.float64s();
  const rows = noRows();
  for (let at = 0; at < indexes.length; at++) {
    const code = origins[at];
    const origin: Origin = code >= 0 ? unboxed(code) : code < 0 ? names[-code - 1] : null;
    rows.push(new Row(indexes[at] | 0, paths ? paths[at] : NO_PATH, undefined, times[at], origin));
  }

  if (form === 'values') {
    for (let at = 0; at < rows.length; )
      for (const value of decodeValue(sections.text()) as unknown[]) rows[at++].value = value;
  } else {
    sections
      .text()
      .split('\n')
      .forEach((text, at) => {
        rows[at].asRead = text;
        rows[at].value = parseJson(text);
      });
  }
  return rows;
}
