import { type Metrics, noCounts, takeMetrics } from '../../pipeline/counts.js';
import { ErrorPolicy } from '../../pipeline/dead-letter.js';
import { RunError } from '../../pipeline/errors.js';
import type { Edge } from '../../pipeline/graph.js';
import type { Chunk } from '../../pipeline/input.js';
import type { Step } from '../../pipeline/step.js';
import { Dispatcher } from './dispatch.js';
import { callLater, callNow, takeCalls } from './for-each.js';
import type { HotKey } from './hot-keys.js';
import { LineCollector } from './line-collector.js';
import { type Lines, linesBefore } from './lines.js';
import { LETTERS, Memory } from './memory.js';
import { buffersOf, isEmpty, type Parcel, packParcel, type Tally, unpackParcel } from './parcel.js';
import type { Taker } from './position.js';
import { Split } from './split.js';
import { type BeforeCall, NO_CALL, Station } from './station.js';
import type { Address, Topology } from './topology.js';
import { Work } from './work.js';

export interface LaneOptions {
  /** The names that origins refer to. */
  files?: readonly string[];
  /** `flow`: a failure travels to the merge, which cuts the output there. `throw`: the call throws, to be retried. */
  onFailure: 'flow' | 'throw';
  /** Slow: it is for finding the record that keeps killing the process. Calls then never overlap. */
  beforeCall?: BeforeCall;
  /** Set when all lanes share a process. Parcels for the lanes it holds for are handed over without encoding. */
  sharesThread?(receiver: Address): boolean;
  /** Nothing is committed, so `at_most_once` has nothing to wait for. */
  neverCommits?: boolean;
}

/** JSON lines, numbered on from `first`. */
export interface Numbered {
  first: number;
  count: number;
  bytes: Uint8Array;
}

/** What a lane makes of one epoch. */
export interface Produced<Sent = Uint8Array> {
  /** `parcels[i]` is for `topology.lanesIn(stage, epoch)[i]`; null is a pulse. */
  sends: { stage: number; parcels: (Sent | null)[] }[];
  outputs: (Numbered & { sink: string })[];
  deadLetters: Numbered | null;
  /** What the senders gave another lane of a wide merge, whose turn it is. */
  tallies: Tally[];
  failure: RunError | null;
  /** What may be freed once the epoch's results are written, and the lanes that share this thread have run it. */
  buffers: ArrayBufferLike[];
  /** The `forEach` calls that `at_most_once` holds back until the epoch is committed. */
  afterCommit: (() => Promise<void>) | null;
}

/** One copy of a stage: it merges by position, runs the steps and routes the results. It does no I/O. */
export class Lane<Sent extends Uint8Array | Parcel = Uint8Array> {
  readonly #stations = new Map<Step, Station>();
  /** Its own steps, in the graph's order. */
  readonly #own: Station[];
  readonly #policy: ErrorPolicy;
  readonly #split: Split | undefined;
  readonly #dispatcher: Dispatcher;
  readonly #memory: Memory;
  readonly #writesLetters: boolean;
  readonly #sinks = new Map<Station, LineCollector>();
  /** Rows that are dealt with as they are made die young, which costs the collector least. */
  readonly #takers: ReadonlyMap<Edge, Taker>;
  #work = new Work(0, []);

  constructor(
    private readonly topology: Topology,
    address: Address,
    private readonly options: LaneOptions,
  ) {
    const { graph, plan } = topology;
    const stage = topology.stages[address.stage];
    this.#policy = new ErrorPolicy(plan.rules, options.files ?? []);
    this.#own = stage.steps.map((step) => this.#station(step));
    this.#writesLetters = plan.ordering === 'none' || stage.outputs.length === 0;
    this.#memory = new Memory(topology, address, this.#own, this.#writesLetters);
    if (stage.role === 'split')
      this.#split = new Split(graph, plan, (step) => this.#station(step), !!options.sharesThread);
    this.#dispatcher = new Dispatcher(topology, address, {
      pass: (step, records) => {
        this.#station(step).outlet.counts.in += records;
        this.#station(step).outlet.counts.out += records;
      },
      refuse: (step, row, thrown) => {
        const outcome = this.#policy.decide(step.name, noCounts(), { thrown, record: row.value, origin: row.origin });
        if (outcome) this.#work.report(row, outcome);
      },
    });
    for (const station of this.#own.filter(({ step }) => step.kind === 'sink')) {
      this.#sinks.set(station, new LineCollector((row, thrown) => station.reject(row, thrown)));
    }
    // A guarded lane announces each piece of work, so it does one at a time.
    this.#takers = new Map(options.beforeCall ? [] : [...this.#ownTakers(), ...this.#dispatcher.takers]);
  }

  /** The split's turn. Only a collapsed plan, or one whose lanes share a process, needs the epoch. */
  async read(chunks: readonly Chunk[], epoch = 0): Promise<Produced<Sent>> {
    await this.#split?.read(chunks, this.#begin(epoch, chunks));
    return this.#run();
  }

  /** Runs an epoch, given the parcels of all its senders in any order. Lanes that share a process also need its input. */
  async receive(epoch: number, parcels: readonly Sent[], input: readonly Chunk[] = []): Promise<Produced<Sent>> {
    const work = this.#begin(epoch, input);
    const isStored = !this.options.sharesThread;
    for (const sent of parcels) {
      const parcel = sent instanceof Uint8Array ? unpackParcel(sent, isStored) : (sent as Parcel);
      if (sent instanceof Uint8Array) work.buffers.push(sent.buffer, ...buffersOf(parcel));
      work.add(parcel);
    }
    return this.#run();
  }

  /** A snapshot, or the changes since the last save; null when there is nothing. */
  save(all: boolean): Uint8Array | null {
    return this.#memory.save(all);
  }

  /** Takes its own steps and keys from a snapshot or a delta, whichever lane of whichever plan saved it. */
  restore(bytes: Uint8Array): void {
    this.#memory.restore(bytes);
  }

  /** Defined when restored state had another schema. The next save must then be a snapshot. */
  get migrationNotes(): ReadonlySet<string> | undefined {
    return this.#memory.migrationNotes;
  }

  /** The counts since they were last taken. */
  takeCounts(): Metrics {
    return Object.fromEntries([...this.#stations].map(([step, { outlet }]) => [step.name, takeMetrics(outlet.counts)]));
  }

  hotKeys(): HotKey[] {
    return this.#own.flatMap((station) => station.hotKeys?.hottest() ?? []);
  }

  /** The lowest of the clocks that its steps follow; null when they follow none. */
  get clockMs(): number | null {
    return this.#memory.clocks.isEmpty ? null : this.#memory.clocks.lowest();
  }

  #station(step: Step): Station {
    const station =
      this.#stations.get(step) ?? new Station(step, this.topology.graph, this.#policy, this.options.beforeCall);
    this.#stations.set(step, station);
    return station;
  }

  #ownTakers(): [Edge, Taker][] {
    return this.#own.flatMap((station): [Edge, Taker][] => {
      const taker = station.takesRowsSingly ? station : this.#sinks.get(station);
      return taker && station.inputs.length === 1 ? [[station.inputs[0], taker]] : [];
    });
  }

  #begin(epoch: number, input: readonly Chunk[]): Work {
    this.#memory.settle();
    this.#work = new Work(epoch, input);
    for (const { outlet } of this.#own) outlet.begin(this.#work, this.#takers);
    return this.#work;
  }

  async #run(): Promise<Produced<Sent>> {
    const work = this.#work;
    this.#noteDisorder(work);
    const movesOf = this.#memory.clocks.apply(work.marks);
    for (const station of this.#own) {
      const { step } = station;
      const collector = this.#sinks.get(station);
      if (collector) {
        const rows = work.take(station.inputs);
        if (rows.length > 0) await this.options.beforeCall?.(NO_CALL);
        for (const row of rows) collector.push(row);
        if (collector.length > 0) work.addOutput(step.name, collector.take());
      } else if (step.kind !== 'source' && step.kind !== 'forEach') await station.run(work, movesOf(step));
    }
    await this.options.beforeCall?.(NO_CALL);
    const dealt = this.#dispatcher.deal(work, !this.#writesLetters);
    const afterCommit = await this.#callForEach(work);
    const failure = work.failure ? new RunError(work.failure.message, work.failure.step) : null;
    if (failure && this.options.onFailure === 'throw') throw failure;
    return {
      sends: dealt.map(({ stage, parcels }) => ({ stage, parcels: this.#pack(stage, parcels, work) })),
      outputs: this.#own.flatMap((station) => this.#output(station, work)),
      deadLetters: this.#writesLetters ? this.#number(LETTERS, work.letters(), work) : null,
      tallies: failure ? [] : work.tallies,
      failure: this.#writesLetters ? failure : null,
      buffers: work.buffers,
      afterCommit,
    };
  }

  #noteDisorder({ marks }: Work): void {
    const { graph } = this.topology;
    for (const { source, span } of marks?.spans ?? []) {
      const disorder = this.#memory.clocks.ofSource(source)?.observe(span);
      if (disorder) for (const { outlet } of this.#own) outlet.noteDisorder(graph.sources[source], disorder);
    }
  }

  async #callForEach(work: Work): Promise<Produced['afterCommit']> {
    const { rules } = this.topology.plan;
    const stations = this.#own.filter(({ step }) => step.kind === 'forEach');
    const calls = takeCalls(stations, work);
    // An epoch that is about to throw will run again, and its calls with it.
    if (calls.length === 0 || (work.failure && this.options.onFailure === 'throw')) return null;
    const draw = (step: string) => this.#memory.draw(step, 1);
    if (rules.delivery === 'at_most_once' && !this.options.neverCommits) return callLater(calls, work, rules, draw);
    await callNow(calls, work, rules, draw);
    return null;
  }

  #pack(stage: number, parcels: Parcel[], { epoch, whole, buffers }: Work): (Sent | null)[] {
    const { sharesThread } = this.options;
    return this.topology.lanesIn(stage, epoch).map((lane, at) => {
      buffers.push(...buffersOf(parcels[at]));
      if (isEmpty(parcels[at])) return null;
      if (sharesThread?.({ stage, lane })) return parcels[at] as Sent;
      return packParcel(parcels[at], whole, !sharesThread) as Sent;
    });
  }

  #output({ step, outlet }: Station, work: Work): Produced['outputs'] {
    const numbered = this.#number(step.name, work.output(step.name), work);
    if (!numbered) return [];
    outlet.counts.in += numbered.count;
    outlet.counts.out += numbered.count;
    return [{ sink: step.name, ...numbered }];
  }

  #number(name: string, lines: Lines | undefined, { failure }: Work): Numbered | null {
    const kept = lines && linesBefore(lines, failure);
    return kept?.count ? { first: this.#memory.draw(name, kept.count), ...kept } : null;
  }
}
