import { UsageError } from '../../base/errors.js';
import { fileOrigin } from '../../base/origin.js';
import { copyValue, whyNotValue } from '../../base/values/check.js';
import { readInputs } from '../../connectors/file/input.js';
import { type Counts, countsOf } from '../../pipeline/counts.js';
import type { DeadLetter } from '../../pipeline/dead-letter.js';
import type { Graph } from '../../pipeline/graph.js';
import { type Chunk, closeSnapshot, openSnapshot } from '../../pipeline/input.js';
import { graphOf, type Pipeline } from '../../pipeline/pipeline.js';
import { DEFAULT_CONFIG, rulesOf } from '../../planner/config/config.js';
import { findConfig } from '../../planner/config/load.js';
import { parseConfig } from '../../planner/config/parse.js';
import { notesOf } from '../../planner/views/notes.js';
import { findNamed } from '../run/names.js';
import { CheckedRun } from '../verify/checked-run.js';
import { type ByName, checkStreams, type Records, type Sources, type Streams } from './typed-streams.js';

export interface TestOptions<In extends ByName = ByName, Out extends ByName = ByName> {
  /** The stream or table of each source, by the source's name. The inputs then have their types. */
  sources?: Sources<In>;
  /** The stream that each sink reads, by the sink's name. The outputs then have their types. */
  sinks?: Streams<Out>;
  /** A config file, or an object shaped like one. Only `on_error` and `delivery` can change a test's result. */
  config?: string | object;
  /**
   * By default the input runs twice, which finds hidden state and non-determinism; `forEach` is called only once.
   * Set false for a mock that counts its calls or answers differently each time.
   */
  repeat?: boolean;
}

export interface TestResult<Out extends ByName = ByName> {
  /** The records that reached each sink, by its name. */
  readonly outputs: Records<Out>;
  /** An origin's `file` is the source's name, and its `line` counts the source's records from 1. */
  readonly deadLetters: readonly DeadLetter[];
  readonly counts: Counts;
  /** What `shardline run` would note at its end, such as why records were late or a key field that is mostly missing. */
  readonly notes: readonly string[];
}

/** A test in progress. Its results grow with each call, and a call rejects if a check or the run fails. */
export interface TestRun<In extends ByName = ByName, Out extends ByName = ByName> extends TestResult<Out> {
  /** The values go through the source's `parse`, `schema` and `eventTime`, and move its clock as usual. */
  send<Name extends keyof In & string>(source: Name, ...records: In[Name][]): Promise<void>;
  /** Gives a table that has `snapshots: true` a new snapshot. `send` would only change the rows of the last one. */
  replace<Name extends keyof In & string>(table: Name, rows: readonly In[Name][]): Promise<void>;
  /** Moves the clock of one source, or of all, to `time`. Records without an event time then arrive at that time. */
  advanceTo(time: number | Date, source?: keyof In & string): Promise<void>;
  /** Ends one source, or all, which makes its clock infinite. */
  end(source?: keyof In & string): Promise<void>;
}

const UNREPEATABLE =
  'gave another result when the input was run again: it keeps hidden state or is not deterministic. ' +
  'Keep state in scan or process, and take time from the record. For a mock, pass { repeat: false }.';

function copyOfRecord(source: string, record: unknown): unknown {
  const what = whyNotValue(record);
  if (what) throw new UsageError(`Source "${source}" was sent ${what}, which no input can hold.`);
  return copyValue(record);
}

class Driver implements TestRun {
  readonly outputs: Record<string, unknown[]>;
  readonly deadLetters: DeadLetter[] = [];
  readonly #graph: Graph;
  readonly #run: CheckedRun;
  readonly #feeds: { sent: number; arrivalMs: number; hasEnded: boolean }[];
  /** Calls that are not awaited still run in order, and none runs after a failure. */
  #done = Promise.resolve();

  constructor(graph: Graph, { config, repeat = true, sources, sinks }: TestOptions) {
    checkStreams(graph, sources, sinks);
    const found = findConfig(undefined, config);
    const settings = found ? parseConfig(found.text, { file: found.file, graph, env: process.env }) : DEFAULT_CONFIG;
    this.#graph = graph;
    this.#feeds = graph.sources.map(() => ({ sent: 0, arrivalMs: 0, hasEnded: false }));
    this.outputs = Object.fromEntries(graph.sinks.map((sink) => [sink.name, []]));
    this.#run = new CheckedRun(graph, repeat ? [{ graphs: [graph], problem: UNREPEATABLE }] : [], {
      rules: rulesOf(settings, graph),
      files: graph.sources.map((source) => source.name),
      output: (sink, record) => this.outputs[sink.name].push(copyValue(record)),
      deadLetter: (letter) => this.deadLetters.push(letter),
    });
  }

  get counts(): Counts {
    return countsOf(this.#run.counts);
  }

  get notes(): string[] {
    return notesOf(this.#run.counts);
  }

  async send(name: string, ...records: unknown[]): Promise<void> {
    return this.#feed([this.#chunkOf(name, records)]);
  }

  async replace(name: string, rows: readonly unknown[]): Promise<void> {
    const [source] = this.#open(name);
    if (!this.#graph.sources[source].table?.snapshots) {
      throw new UsageError(`replace is for a table with snapshots: true, and "${name}" is not one. Use send.`);
    }
    return this.#feed([openSnapshot(source), this.#chunkOf(name, rows), closeSnapshot(source)]);
  }

  #chunkOf(name: string, records: readonly unknown[]): Chunk {
    const [source] = this.#open(name);
    const feed = this.#feeds[source];
    const arrivalMs = this.#graph.sources[source].eventTime === undefined ? feed.arrivalMs : undefined;
    const values = records.map((record) => copyOfRecord(name, record));
    const entries = values.map((value) => ({ value, arrivalMs, origin: fileOrigin(source, ++feed.sent) }));
    return { kind: 'entries', source, entries };
  }

  async advanceTo(time: number | Date, name?: string): Promise<void> {
    const clock = Number(time);
    if (!Number.isFinite(clock)) throw new UsageError(`advanceTo takes epoch milliseconds or a Date, not ${time}.`);
    const chunks = this.#open(name).map((source): Chunk => {
      const feed = this.#feeds[source];
      feed.arrivalMs = Math.max(feed.arrivalMs, clock);
      const highest = clock + this.#graph.sources[source].latenessMs;
      return { kind: 'signal', source, signal: { kind: 'time', shard: '', time: highest } };
    });
    return this.#feed(chunks);
  }

  async end(name?: string): Promise<void> {
    const sources = this.#open(name);
    for (const source of sources) this.#feeds[source].hasEnded = true;
    return this.#feed(sources.map((source) => ({ kind: 'signal', source, signal: { kind: 'end' } })));
  }

  /** Reads the arrays as `run` reads files, to their ends. */
  async readAll(arrays: Partial<Records<ByName>>): Promise<void> {
    const inputs = this.#graph.sources.map(({ name }, source) => ({ source, path: name, records: [] as unknown[] }));
    for (const [name, records = []] of Object.entries(arrays)) {
      inputs[this.#open(name)[0]].records = records.map((record) => copyOfRecord(name, record));
    }
    for await (const { chunks } of readInputs(this.#graph, inputs, { chunkBytes: Infinity })) await this.#feed(chunks);
  }

  /** The number of the named source, or of all that have not ended. */
  #open(name: string | undefined): number[] {
    if (name === undefined) return [...this.#feeds.keys()].filter((source) => !this.#feeds[source].hasEnded);
    const source = findNamed('source', name, this.#graph.sources);
    if (this.#feeds[source].hasEnded) throw new UsageError(`Source "${name}" has ended. Start another test.`);
    return [source];
  }

  #feed(chunks: Chunk[]): Promise<void> {
    this.#done = this.#done.then(() => this.#run.feed(chunks));
    return this.#done;
  }
}

/** Starts a test that is driven by a script of records and clock moves, as a live stream would drive it. */
export function startTest<In extends ByName = ByName, Out extends ByName = ByName>(
  pipeline: Pipeline,
  options: TestOptions<In, Out> = {},
): TestRun<In, Out> {
  return new Driver(graphOf(pipeline, { live: true }), options as TestOptions) as TestRun as TestRun<In, Out>;
}

/** Runs the pipeline over each source's records to the end of input. A source that is left out is empty. */
export async function runTest<In extends ByName = ByName, Out extends ByName = ByName>(
  pipeline: Pipeline,
  inputs: NoInfer<Partial<Records<In>>>,
  options: TestOptions<In, Out> = {},
): Promise<TestResult<Out>> {
  const driver = new Driver(graphOf(pipeline), options as TestOptions);
  await driver.readAll(inputs);
  const { outputs, deadLetters, counts, notes } = driver as TestResult as TestResult<Out>;
  return { outputs, deadLetters, counts, notes };
}
