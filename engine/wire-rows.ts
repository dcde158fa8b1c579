import type { Origin } from '../base/origin.js';
import type { Section, SectionReader } from '../base/sections.js';
import { decodeValue, encodeValue } from '../base/values/codec.js';
import { unboxed } from '../base/values/object-maker.js';
import { parseJson } from '../formats/json/parse.js';
import { FIXED_OTHERS, type Path, projectionOf } from '../formats/projection.js';
import { flatten, unflatten } from './flat-paths.js';
import { FIELDS_FROM, PackedRows, type Rows } from './packed-rows.js';
import { accumulate, indexesOf, NO_PATH, noRows, Row } from './position.js';
import { packSlots, unpackSlots } from './wire-slots.js';

/** Records per section of values, which keeps each string far below V8's limit. */
const SLICE = 20_000;

/**
 * What a parcel's header says of one edge's rows. `origins` is what all the origins that are strings start with, and a
 * section has the rest of each. In version 1 it is the list of them.
 */
export type RowsHeader =
  /** Slots as they are in memory, which only go between threads. */
  | { form: 'projected'; paths: readonly Path[]; hasGroups: boolean }
  | { form: 'slots'; paths: readonly Path[]; rows: number; origins: string }
  /** `values`: encoded. `text`: the JSON they were read from. A column has -1 for the first origin, and NaN for null. */
  | { form: 'values' | 'text'; origins: string | string[] };

/** Indexes and offsets are stored as differences, which compress to almost nothing when dense. */
export function differences(numbers: Uint32Array): Uint32Array {
  const deltas = numbers.slice();
  for (let at = 1; at < deltas.length; at++) deltas[at] -= numbers[at - 1];
  return deltas;
}

/** Sequence numbers of one shard have about half of their digits in common. Returns that start. */
function packOrigins(origins: readonly string[], sections: Section[]): string {
  let start = origins[0] ?? '';
  for (let at = origins.length - 1; at > 0; at--)
    while (origins[at].slice(0, start.length) !== start) start = start.slice(0, -1);
  sections.push(origins.map((origin) => origin.slice(start.length)).join('\n'));
  return start;
}

const unpackOrigins = (start: string, sections: SectionReader): string[] =>
  sections
    .text()
    .split('\n')
    .map((rest) => start + rest);

/** Throws `NotAValue`. */
export function packRows(rows: Rows, sections: Section[], isStored: boolean): RowsHeader {
  if (!(rows instanceof PackedRows)) return packWhole(rows, sections);
  const { paths, width } = rows.projection;
  const slots = isStored ? packSlots(rows.filled, FIELDS_FROM + width) : rows.filled;
  sections.push(slots, encodeValue(rows.others.slice(FIXED_OTHERS.length)), flatten(rows.paths ?? []));
  if (isStored) return { form: 'slots', paths, rows: rows.length, origins: packOrigins(rows.origins, sections) };
  if (rows.groups) sections.push(rows.groups.partials, rows.groups.links);
  return { form: 'projected', paths, hasGroups: rows.groups !== undefined };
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
  return { origins: packOrigins(names, sections), form: packValues(rows, sections) };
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

function unpackProjected(header: Extract<RowsHeader, { paths: unknown }>, sections: SectionReader): PackedRows {
  const projection = projectionOf(header.paths);
  const isStored = header.form === 'slots';
  const numbers = isStored
    ? unpackSlots(sections.bytes(), header.rows, FIELDS_FROM + projection.width)
    : sections.float64s();
  const others = FIXED_OTHERS.concat(decodeValue(sections.text()));
  const paths = unflatten(sections.float64s());
  const origins = isStored ? unpackOrigins(header.origins, sections) : [];
  const rows = new PackedRows(projection, numbers, others, paths, origins);
  if (!isStored && header.hasGroups) rows.groups = { partials: sections.float64s(), links: sections.uint32s() };
  return rows;
}

export function unpackRows(header: RowsHeader, sections: SectionReader): Rows {
  if (header.form === 'projected' || header.form === 'slots') return unpackProjected(header, sections);
  const indexes = accumulate(sections.uint32s());
  const paths = unflatten(sections.float64s());
  const times = sections.float64s();
  const origins = sections.float64s();
  const names = typeof header.origins === 'string' ? unpackOrigins(header.origins, sections) : header.origins;
  const rows = noRows();
  for (let at = 0; at < indexes.length; at++) {
    const code = origins[at];
    const origin: Origin = code >= 0 ? unboxed(code) : code < 0 ? names[-code - 1] : null;
    rows.push(new Row(indexes[at] | 0, paths ? paths[at] : NO_PATH, undefined, times[at], origin));
  }

  if (header.form === 'values') {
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
