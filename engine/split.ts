import { bufferOf } from '../base/bytes.js';
import { FieldScanner } from '../formats/json/scanner.js';
import { FORMATS } from '../formats/registry.js';
import type { Graph } from '../pipeline/graph.js';
import type { Chunk, EntriesChunk, Entry, LinesChunk } from '../pipeline/input.js';
import { clockTimeOf, entriesOf, type Reading, SourceReader } from '../pipeline/source.js';
import type { Step } from '../pipeline/step.js';
import type { Plan } from '../planner/plan.js';
import type { EpochBuffer } from './epoch-buffer.js';
import { type Follower, grainsOf, MarkWriter } from './marks.js';
import { Partitioner } from './partitioner.js';
import { NO_PATH, Row } from './position.js';
import { CRASH, type StepRunner } from './step-runner.js';

const LF = 10;

/** What the split has yet to read of an epoch. */
export interface Unread {
  chunks: readonly Chunk[];
  /** The index of the first record. */
  index: number;
}

/** Reads one source in a split lane. */
class SourceRunner {
  readonly #reader: SourceReader;
  readonly #scanner: FieldScanner | undefined;
  /** The place of the event time among the scanned fields, or -1. */
  readonly #timeField: number;
  #marks!: MarkWriter;
  #follow: Follower | undefined;
  #isFull = () => false;

  constructor(
    private readonly step: Step<'source'>,
    private readonly runner: StepRunner,
    plan: Plan,
    reads: readonly string[] | undefined,
  ) {
    this.#reader = new SourceReader(step, plan.rules, runner.outlet.counts);
    this.#scanner = reads && new FieldScanner(reads);
    this.#timeField = reads?.indexOf(step.eventTime as string) ?? -1;
  }

  /** Stops between two records once `isFull` holds, and returns the rest of the chunk. */
  async read(chunk: LinesChunk | EntriesChunk, marks: MarkWriter, isFull: () => boolean): Promise<Chunk | undefined> {
    this.#marks = marks;
    this.#isFull = isFull;
    this.#follow = marks.follower(chunk.source, ('shard' in chunk && chunk.shard) || '');
    const isSlow = this.step.schema !== undefined || this.runner.isGuarded;
    if (!isSlow && this.#scanner && chunk.kind === 'lines' && FORMATS[chunk.format]?.scannable)
      return this.#scan(chunk, this.#scanner);
    const entries = entriesOf(chunk);
    const count = isSlow ? await this.#readSlowly(entries) : this.#readQuickly(entries);
    if (count === entries.length) return undefined;
    const whole = chunk.kind === 'entries' ? chunk : { source: chunk.source };
    return { ...whole, kind: 'entries', entries: entries.slice(count) };
  }

  #readQuickly(entries: readonly Entry[]): number {
    let count = 0;
    while (count < entries.length && !this.#isFull()) this.#readOne(entries[count++]);
    return count;
  }

  #readOne(entry: Entry): void {
    this.#accept(entry, this.#marks.nextIndex(), this.#reader.read(entry) as Reading);
  }

  async #readSlowly(entries: readonly Entry[]): Promise<number> {
    let count = 0;
    while (count < entries.length && !this.#isFull()) {
      const entry = entries[count++];
      const index = this.#marks.nextIndex();
      const isAdmitted = !this.runner.isGuarded || (await this.runner.admits({ index, path: NO_PATH }));
      const reading = isAdmitted
        ? this.#reader.read(entry)
        : { thrown: CRASH, record: rawOf(entry), origin: entry.origin };
      this.#accept(entry, index, reading instanceof Promise ? await reading : reading);
    }
    return count;
  }

  /** Reads only the projection's fields. A line that the scanner declines, or whose time is bad, is parsed in full. */
  #scan(chunk: LinesChunk, scanner: FieldScanner): LinesChunk | undefined {
    const bytes = bufferOf(chunk.bytes);
    const wholeLines = bytes.lastIndexOf(LF) + 1;
    const { outlet } = this.runner;
    const follow = this.step.eventTime === undefined ? undefined : this.#follow;
    const partitioner = outlet.onlyConsumer instanceof Partitioner ? outlet.onlyConsumer : undefined;
    partitioner?.expect(scanner.projection);
    let scanned = 0;
    scanner.open(bytes.subarray(0, wholeLines));
    let [start, origin] = [0, chunk.origin];
    for (; start < bytes.length && (partitioner || !this.#isFull()); origin++) {
      let next = start < wholeLines ? scanner.scan(start) : -1;
      const time = next < 0 ? Number.NaN : this.#timeOf(scanner);
      if (Number.isNaN(time)) {
        next = bytes.indexOf(LF, start) + 1 || bytes.length;
        for (const entry of entriesOf({ ...chunk, origin, bytes: bytes.subarray(start, next) })) this.#readOne(entry);
      } else {
        const index = this.#marks.nextIndex();
        if (partitioner) partitioner.add(index, time, origin, scanner.numbers, scanner.others);
        else outlet.pass(new Row(index, NO_PATH, scanner.record(), time, origin, scanner.projection));
        follow?.(time, origin);
        scanned++;
      }
      start = next;
    }
    outlet.counts.in += scanned;
    if (partitioner) outlet.counts.out += scanned;
    return start < bytes.length ? { ...chunk, origin, bytes: bytes.subarray(start) } : undefined;
  }

  /** The scanned line's event time, or NaN if `SourceReader.read` must look at the line, as when it would reject it. */
  #timeOf(scanner: FieldScanner): number {
    if (this.step.eventTime === undefined) return 0;
    const number = this.#timeField < 0 ? Number.NaN : scanner.numbers[this.#timeField];
    return this.#reader.isPlainTime(number) ? number : this.#reader.timeIfValid(scanner.record());
  }

  #accept(entry: Entry, index: number, reading: Reading): void {
    if (!reading) return;
    if ('thrown' in reading) {
      this.runner.reject(new Row(index, NO_PATH, reading.record, 0, reading.origin, undefined), reading.thrown);
      return;
    }
    // A parcel separates JSON texts with newlines, so a text that contains one cannot be sent as it is.
    const isVerbatim = !this.step.parse && !this.step.schema && 'json' in entry && !entry.json.includes('\n');
    const { value, time, origin } = reading;
    this.runner.outlet.pass(new Row(index, NO_PATH, value, time, origin, isVerbatim ? entry.json : undefined));
    if (this.#reader.hasTime(entry)) this.#follow?.(clockTimeOf(entry, time), origin);
  }
}

const rawOf = (entry: Entry) => ('json' in entry ? entry.json : 'value' in entry ? entry.value : entry.text);

/** Turns an epoch's chunks into rows that leave the sources, and the marks between them. */
export class Split {
  readonly #grains: (number | undefined)[];
  readonly #sources: SourceRunner[];

  /**
   * `mayProject` is safe only if every lane can see the epoch's input, because a dead letter needs the whole record.
   */
  constructor(
    private readonly graph: Graph,
    plan: Plan,
    runnerOf: (step: Step) => StepRunner,
    mayProject: boolean,
  ) {
    this.#grains = grainsOf(graph);
    this.#sources = graph.sources.map((step) => {
      const reads = plan.sources.find((source) => source.name === step.name)?.reads;
      return new SourceRunner(step, runnerOf(step), plan, mayProject ? reads : undefined);
    });
  }

  /** Stops early once the records have fanned out into `mostFanOut` rows, and returns what is left. */
  async read({ chunks, index }: Unread, buffer: EpochBuffer, mostFanOut: number): Promise<Unread | undefined> {
    const marks = new MarkWriter(this.graph, this.#grains, index);
    const isFull = () => buffer.fanOut >= mostFanOut;
    const left: Chunk[] = [];
    for (const chunk of chunks) {
      if (left.length > 0) left.push(chunk);
      else if (chunk.kind === 'signal') marks.signal(chunk.source, chunk.signal);
      else {
        const rest = await this.#sources[chunk.source].read(chunk, marks, isFull);
        if (rest) left.push(rest);
      }
    }
    buffer.marks = marks.finish();
    return left.length > 0 ? { chunks: left, index: marks.nextIndex() } : undefined;
  }
}
