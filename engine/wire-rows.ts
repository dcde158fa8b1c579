import type { Origin } from '../base/origin.js';
import type { Section, SectionReader } from '../base/sections.js';
import { decodeValue, encodeValue } from '../base/values/codec.js';
import { unboxed } from '../base/values/object-maker.js';
import { parseJson } from '../formats/json/parse.js';
import { FIXED_OTHERS, type Path, projectionOf } from '../formats/projection.js';
import { flatten, unflatten } from './flat-paths.js';
import { PackedRows, type Rows } from './packed-rows.js';
import { accumulate, indexesOf, NO_PATH, noRows, Row } from './position.js';

/** Records per section of values, which keeps each string far below V8's limit. */
const SLICE = 20_000;

/** What a parcel's header says of one edge's rows. Projected rows only go between threads. */
export type RowsHeader =
  | { form: 'projected'; paths: readonly Path[]; hasGroups: boolean }
  | {
      /** `values`: encoded. `text`: the JSON they were read from. */
      form: 'values' | 'text';
      /** The distinct origins that are strings. The column holds -1 for the first, -2 for the second, and NaN for null. */
      origins: string[];
    };

/** Indexes and offsets are stored as differences, which compress to almost nothing when dense. */
export function differences(numbers: Uint32Array): Uint32Array {
  const deltas = numbers.slice();
  for (let at = 1; at < deltas.length; at++) deltas[at] -= numbers[at - 1];
  return deltas;
}

/** Throws `NotAValue`. */
export function packRows(rows: Rows, sections: Section[]): RowsHeader {
  if (!(rows instanceof PackedRows)) return packWhole(rows, sections);
  sections.push(rows.filled, encodeValue(rows.others.slice(FIXED_OTHERS.length)), flatten(rows.paths ?? []));
  if (rows.groups) sections.push(rows.groups.partials, rows.groups.links);
  return { form: 'projected', paths: rows.projection.paths, hasGroups: rows.groups !== undefined };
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
  sections.push(differences(indexesOf(rows)), flatten(rows.map(({ path }) => path)), times, origins);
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
    const rows = new PackedRows(projectionOf(header.paths), numbers, others, unflatten(sections.float64s()));
    if (header.hasGroups) rows.groups = { partials: sections.float64s(), links: sections.uint32s() };
    return rows;
  }
  const { form, origins: names } = header;
  const indexes = accumulate(sections.uint32s());
  const paths = unflatten(sections.float64s());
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
