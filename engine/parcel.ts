import { packSections, readSections, type Section, type SectionReader } from '../base/sections.js';
import type { Requests } from '../pipeline/request.js';
import { NO_PATHS } from './flat-paths.js';
import { hasInputs } from './letter-input.js';
import type { Lines } from './lines.js';
import type { Marks } from './marks.js';
import { PackedRows, type Rows } from './packed-rows.js';
import { accumulate, type Position } from './position.js';
import { differences, packRows, type RowsHeader, unpackRows } from './wire-rows.js';

const FORMAT = { name: 'a parcel', letter: 'P', version: 3 };
/** Version 3 adds requests, and inputs on the lines of dead letters. A parcel that has neither is stored as before. */
const PLAIN_FORMAT = { ...FORMAT, version: 2 };

/** What ends the run, and where: the output is exactly what comes before it. */
export interface Failure extends Position {
  message: string;
  step: string | undefined;
}

/** How many lines of an epoch another lane writes. */
export interface Tally {
  sinks: [sink: string, lines: number][];
  letters: number;
}

/** Everything one lane has for another in one epoch. */
export interface Parcel {
  /** By edge id. */
  rows: [edge: number, rows: Rows][];
  outputs: [sink: string, lines: Lines][];
  letters?: Lines;
  marks?: Marks;
  requests?: Requests;
  failure?: Failure;
  tally?: Tally;
  /** Set in a stored parcel that has projected rows, to the `projectionsOf` the code that sent it. */
  projections?: string;
}

interface Header {
  rows: [edge: number, header: RowsHeader][];
  outputs: string[];
  hasLetters: boolean;
  signals: Marks['signals'] | null;
  spans?: Marks['spans'];
  failure: Failure | null;
  projections?: string;
  tally?: Tally;
  requests?: Requests;
}

export const isEmpty = ({ rows, outputs, letters, marks, failure, tally, requests }: Parcel): boolean =>
  rows.length === 0 && outputs.length === 0 && !letters && !marks && !failure && !tally && !requests;

/** The buffers behind a parcel's packed rows and its output lines. */
export const buffersOf = ({ rows, outputs }: Parcel): ArrayBufferLike[] => [
  ...rows.flatMap(([, list]) => (list instanceof PackedRows ? [list.numbers.buffer] : [])),
  ...outputs.map(([, lines]) => lines.bytes.buffer),
];

/** Throws `NotAValue`. A parcel between threads is not stored, and goes without a checksum. */
export function packParcel(parcel: Parcel, isStored: boolean): Uint8Array {
  const { rows, outputs, letters, marks, failure, tally, projections, requests } = parcel;
  const sections: Section[] = [];
  const header: Header = {
    rows: rows.map(([edge, list]) => [edge, packRows(list, sections, isStored)]),
    outputs: outputs.map(([sink]) => sink),
    hasLetters: letters !== undefined,
    signals: marks?.signals ?? null,
    ...(marks && { spans: marks.spans }),
    failure: failure ?? null,
    ...(tally && { tally }),
    ...(projections && { projections }),
    ...(requests && { requests }),
  };
  for (const lines of [...outputs.map((output) => output[1]), ...(letters ? [letters] : [])]) {
    sections.push(differences(lines.indexes), lines.paths, differences(lines.ends), NO_PATHS, lines.bytes);
  }
  if (marks) sections.push(new Uint32Array(marks.kinds), new Uint32Array(marks.indexes), new Float64Array(marks.times));
  const format = requests || (letters && hasInputs(letters.bytes)) ? FORMAT : PLAIN_FORMAT;
  return packSections(format, header, sections, isStored);
}

function unpackLines(sections: SectionReader): Lines {
  const [indexes, paths, ends] = [accumulate(sections.uint32s()), sections.float64s(), accumulate(sections.uint32s())];
  // The format has an empty section here.
  sections.bytes();
  return { indexes, paths, ends, bytes: sections.bytes() };
}

export function unpackParcel(bytes: Uint8Array, isStored: boolean): Parcel {
  return readSections(
    FORMAT,
    bytes,
    isStored,
    ({ rows, outputs, hasLetters, signals, spans = [], failure, tally, projections, requests }: Header, sections) => ({
      rows: rows.map(([edge, header]) => [edge, unpackRows(header, sections)]),
      outputs: outputs.map((sink) => [sink, unpackLines(sections)]),
      letters: hasLetters ? unpackLines(sections) : undefined,
      marks: signals
        ? { signals, spans, kinds: sections.uint32s(), indexes: sections.uint32s(), times: sections.float64s() }
        : undefined,
      failure: failure ?? undefined,
      tally,
      projections,
      requests,
    }),
  );
}
