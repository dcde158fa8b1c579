import { RunError } from '../base/errors.js';
import type { Origin } from '../base/origin.js';
import { parseJson } from '../formats/json/parse.js';
import { linesOfTexts } from '../formats/json/stringify.js';
import { type DeadLetter, deadLetterJson } from '../pipeline/dead-letter.js';
import type { Edge } from '../pipeline/graph.js';
import type { Chunk } from '../pipeline/input.js';
import { entriesOf } from '../pipeline/source.js';
import { type Lines, linesAt, mergeLines } from './lines.js';
import type { Marks } from './marks.js';
import { PackedRows, type Rows } from './packed-rows.js';
import type { Failure, Parcel, Tally } from './parcel.js';
import { comparePositions, mergeByPosition, noRows, type Position, type Row } from './position.js';

/** One epoch in one lane: what has arrived, and what its steps have made so far. */
export class EpochBuffer {
  marks: Marks | undefined;
  /** How many rows have been made by steps that can make several of one record. */
  fanOut = 0;
  /** The failure with the earliest position, which is the one that the sequential run would meet. */
  failure: Failure | undefined;
  /** Buffers that hold nothing but this epoch's rows and lines, and so can be freed when it is done. */
  readonly buffers: ArrayBufferLike[] = [];
  readonly tallies: Tally[] = [];
  readonly #rows: Rows[][] = [];
  readonly #outputs = new Map<string, Lines[]>();
  readonly #letters: Lines[] = [];
  readonly #ownLetters: (Position & { text: string })[] = [];

  #texts: Map<Origin, string> | undefined;

  /** `input` is what the epoch was read from. It is needed when rows are projected, to get their whole records back. */
  constructor(
    readonly epoch: number,
    private readonly input: readonly Chunk[],
  ) {}

  /** A row's whole record. A projected row holds only some fields, so its record is parsed again from the input. */
  whole = ({ value, asRead, origin }: Row): unknown => {
    if (typeof asRead !== 'object') return value;
    this.#texts ??= new Map(
      this.input
        .flatMap((chunk) => (chunk.kind === 'lines' ? entriesOf(chunk) : []))
        .flatMap((entry) => ('json' in entry ? [[entry.origin, entry.json]] : [])),
    );
    return parseJson(this.#texts.get(origin) as string);
  };

  add({ rows, outputs, letters, marks, failure, tally }: Parcel): void {
    for (const [edge, list] of rows) this.queue(edge, list);
    for (const [sink, lines] of outputs) this.addOutput(sink, lines);
    if (letters) this.#letters.push(letters);
    if (marks) this.marks = marks;
    if (tally) this.tallies.push(tally);
    if (failure) this.#fail(failure);
  }

  /** Adds a list of rows, in order, to an edge. It may still be filled afterwards. */
  queue<List extends Rows>(edge: number, rows: List): List {
    this.#rows[edge] ??= [];
    this.#rows[edge].push(rows);
    return rows;
  }

  /** As `take`, but rows that came packed stay so when there is nothing to merge them with. */
  takeAsTheyAre(edges: readonly Edge[]): Rows {
    const lists = edges.length === 1 ? this.#rows[edges[0].id]?.filter((rows) => rows.length > 0) : undefined;
    if (lists?.length !== 1 || !(lists[0] instanceof PackedRows)) return this.take(edges);
    this.#rows[edges[0].id] = [];
    return lists[0];
  }

  /** Removes the rows of these edges and merges them. */
  take(edges: readonly Edge[]): Row[] {
    const lists: Row[][] = [];
    for (const { id, slot } of edges) {
      for (const list of this.#rows[id]?.splice(0) ?? []) {
        const rows = list instanceof PackedRows ? list.unpack() : list;
        if (slot > 0) for (const row of rows) row.slot = slot;
        lists.push(rows);
      }
    }
    const merged = mergeByPosition(lists);
    return merged.length > 0 ? merged : noRows();
  }

  addOutput(sink: string, lines: Lines): void {
    this.#outputs.set(sink, [...(this.#outputs.get(sink) ?? []), lines]);
  }

  output(sink: string): Lines | undefined {
    const lists = this.#outputs.get(sink);
    const lines = lists && mergeLines(lists);
    if (lines) this.buffers.push(lines.bytes.buffer);
    return lines;
  }

  report({ index, path }: Position, outcome: DeadLetter | RunError): void {
    if (outcome instanceof RunError) this.#fail({ index, path, message: outcome.message, step: outcome.step });
    else this.#ownLetters.push({ index, path, text: deadLetterJson(outcome) });
  }

  /** This lane's dead letters, merged with those it was handed. */
  letters(): Lines | undefined {
    const own = this.#ownLetters.sort(comparePositions);
    const lists =
      own.length > 0 ? [...this.#letters, linesAt(own, linesOfTexts(own.map((it) => it.text)))] : this.#letters;
    return lists.length > 0 ? mergeLines(lists) : undefined;
  }

  #fail(failure: Failure): void {
    if (!this.failure || comparePositions(failure, this.failure) < 0) this.failure = failure;
  }
}
