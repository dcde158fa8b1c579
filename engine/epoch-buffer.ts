import { RunError } from '../base/errors.js';
import { parseJson } from '../formats/json/parse.js';
import { linesOfTexts } from '../formats/json/stringify.js';
import { type DeadLetter, deadLetterJson } from '../pipeline/dead-letter.js';
import type { Edge } from '../pipeline/graph.js';
import type { Requests } from '../pipeline/request.js';
import { EpochInput } from './epoch-input.js';
import { type Entrance, type NoEntrance, withInput } from './letter-input.js';
import { type Lines, linesAt, mergeLines } from './lines.js';
import type { Marks } from './marks.js';
import { type Arrival, mergeRows, type RowList } from './merged-rows.js';
import type { Rows } from './packed-rows.js';
import type { Failure, Parcel, Tally } from './parcel.js';
import { comparePositions, noRows, type Position, type Row } from './position.js';
import { loadLines, type StoredInput, StoredRecord } from './stored-input.js';

/** One epoch in one lane: what has arrived, and what its steps have made so far. */
export class EpochBuffer {
  marks: Marks | undefined;
  requests: Requests | undefined;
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
  /** Dead letters that wait for their records. */
  readonly #unloaded: (Position & { letter: DeadLetter; place: number; entrance?: Entrance | NoEntrance })[] = [];

  constructor(
    readonly epoch: number,
    readonly input = new EpochInput([], []),
    /** Whether each dead letter is followed by its input. */
    readonly keepsInputs = false,
  ) {}

  add({ rows, outputs, letters, marks, failure, tally, requests }: Parcel): void {
    for (const [edge, list] of rows) this.queue(edge, list);
    for (const [sink, lines] of outputs) this.addOutput(sink, lines);
    if (letters) this.#letters.push(letters);
    if (marks) this.marks = marks;
    if (requests) this.requests = requests;
    if (tally) this.tallies.push(tally);
    if (failure) this.#fail(failure);
  }

  /** Adds a list of rows, in order, to an edge. It may still be filled afterwards. */
  queue<List extends Rows>(edge: number, rows: List): List {
    this.#rows[edge] ??= [];
    this.#rows[edge].push(rows);
    return rows;
  }

  /** Removes the rows of these edges and merges them. Rows that came packed stay so. */
  takeAsTheyAre(edges: readonly Edge[]): RowList {
    return mergeRows(this.#remove(edges));
  }

  /** Moves the rows of these edges to another, unmerged, and returns how many there were. */
  forward(edges: readonly Edge[], to: Edge): number {
    return this.#remove(edges).reduce((count, { rows }) => count + this.queue(to.id, rows).length, 0);
  }

  take(edges: readonly Edge[]): Row[] {
    const list = this.takeAsTheyAre(edges);
    const rows = noRows();
    for (let at = 0; at < list.length; at++) rows.push(list.at(at) as Row);
    return rows;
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

  report({ index, path }: Position, outcome: DeadLetter | RunError, entrance?: Entrance | NoEntrance): void {
    if (outcome instanceof RunError) this.#fail({ index, path, message: outcome.message, step: outcome.step });
    else if (outcome.record instanceof StoredRecord)
      this.#unloaded.push({ index, path, letter: outcome, place: outcome.record.place, entrance });
    else this.#ownLetters.push({ index, path, text: withInput(deadLetterJson(outcome), outcome.record, entrance) });
  }

  /** Finishes the dead letters whose records are in the stored input. */
  async loadLetters(stored: StoredInput): Promise<void> {
    const waiting = this.#unloaded.splice(0);
    if (waiting.length === 0) return;
    const lines = await loadLines(
      stored,
      waiting.map(({ place }) => place),
    );
    for (const [at, it] of waiting.entries())
      this.report(it, { ...it.letter, record: parseJson(lines[at]) }, it.entrance);
  }

  /** This lane's dead letters, merged with those it was handed. */
  letters(): Lines | undefined {
    const own = this.#ownLetters.sort(comparePositions);
    const lists =
      own.length > 0 ? [...this.#letters, linesAt(own, linesOfTexts(own.map((it) => it.text)))] : this.#letters;
    return lists.length > 0 ? mergeLines(lists) : undefined;
  }

  #remove(edges: readonly Edge[]): Arrival[] {
    const arrivals = edges.flatMap(({ id, slot }) => (this.#rows[id]?.splice(0) ?? []).map((rows) => ({ rows, slot })));
    return arrivals.filter(({ rows }) => rows.length > 0);
  }

  #fail(failure: Failure): void {
    if (!this.failure || comparePositions(failure, this.failure) < 0) this.failure = failure;
  }
}
