import { Fatal } from '../../pipeline/dead-letter.js';
import type { Edge } from '../../pipeline/graph.js';
import { clockGrainOf, type Step } from '../../pipeline/step.js';
import { notAValueProblem, whyNotValue } from '../../pipeline/values/check.js';
import { encodeOutput } from './encode-output.js';
import { keyGroupOf, laneOfGroup } from './key-groups.js';
import { passesOn } from './outlet.js';
import { PackedRows, type Rows } from './packed-rows.js';
import type { Parcel } from './parcel.js';
import { noRows, type Row } from './position.js';
import type { Address, Stage, Topology } from './topology.js';
import { inTurn } from './turns.js';
import type { Work } from './work.js';

/** A lane's view of a step that runs in another: enough to count a record there, or hold it against it. */
export interface Accounts {
  pass(step: Step, records: number): void;
  refuse(step: Step, row: Row, thrown: unknown): void;
}

interface Exit {
  edge: Edge;
  partitionBy: readonly string[];
  /** Set when the rows only pass through unions to a sink, so that they can be encoded here. Ends with the sink. */
  toSink: Step[] | undefined;
}

/** Deals what a lane made in an epoch into parcels for the lanes after it. */
export class Dispatcher {
  readonly #stage: Stage;
  readonly #routes: { stage: Stage; exits: Exit[]; takesMarks: boolean }[];

  constructor(
    private readonly topology: Topology,
    private readonly address: Address,
    private readonly accounts: Accounts,
  ) {
    this.#stage = topology.stages[address.stage];
    this.#routes = this.#stage.outputs
      .map((id) => topology.stages[id])
      .map((stage) => ({
        stage,
        exits: topology.edgesBetween(this.#stage, stage).map((edge) => this.#exit(edge, stage)),
        takesMarks: stage.inputs[0] === address.stage && needsMarks(topology, stage),
      }));
  }

  /** A list of parcels per output stage, one for each of its lanes that takes part. */
  deal(work: Work, withLetters: boolean): { stage: number; parcels: Parcel[] }[] {
    // One lane of a stage's first input passes the marks on; taking turns spreads the bytes.
    const marks = work.epoch % this.#stage.lanes === this.address.lane ? work.marks : undefined;
    const sends = this.#routes.map(({ stage, exits, takesMarks }) => {
      const length = stage.routing === 'hash' ? stage.lanes : 1;
      const parcels = Array.from(
        { length },
        (): Parcel => ({ rows: [], outputs: [], marks: takesMarks ? marks : undefined }),
      );
      for (const exit of exits) this.#fill(parcels, exit, work.takeAsTheyAre([exit.edge]));
      return { stage: stage.id, parcels };
    });
    if (withLetters) {
      // By the output nearest the merge, which is the merge itself where there is a way to it.
      const { parcels } = sends[sends.length - 1];
      Object.assign(parcels[this.address.lane % parcels.length], { letters: work.letters(), failure: work.failure });
    }
    return sends.map(({ stage, parcels }) => {
      const { routing, lanes } = this.topology.stages[stage];
      return { stage, parcels: routing === 'turns' ? inTurn(parcels[0], lanes, work.epoch) : parcels };
    });
  }

  #fill(parcels: Parcel[], { edge, partitionBy, toSink }: Exit, all: Rows): void {
    if (all.length === 0) return;
    if (toSink) {
      const sink = toSink[toSink.length - 1];
      for (const union of toSink.slice(0, -1)) this.accounts.pass(union, all.length);
      // The records that reach a sink are whole, so they are not packed.
      const lines = encodeOutput(all as Row[], (row, thrown) => this.accounts.refuse(sink, row, thrown));
      parcels[0].outputs.push([sink.name, lines]);
      return;
    }
    const dealt =
      all instanceof PackedRows
        ? all.deal(partitionBy, parcels.length)
        : dealRows(this.#onlyValues(edge, all), partitionBy, parcels.length);
    dealt.forEach((rows, lane) => {
      if (rows.length > 0) parcels[lane].rows.push([edge.id, rows]);
    });
  }

  /** Checked even when the receiver shares the thread, so that a failure never depends on where lanes run. */
  #onlyValues(edge: Edge, rows: Row[]): Row[] {
    return hasOnlyValues(rows) ? rows : rows.filter((row) => this.#isValue(edge, row));
  }

  #isValue(edge: Edge, row: Row): boolean {
    const what = whyNotValue(row.value);
    if (what) this.accounts.refuse(makerOf(edge.from, edge.port), row, new Fatal(notAValueProblem('made', what)));
    return !what;
  }

  #exit(edge: Edge, stage: Stage): Exit {
    const hop = this.topology.hopOf(edge);
    const chain = [edge.to];
    for (const step of chain) {
      const onward = step.kind === 'union' ? this.topology.graph.edgesFrom(step) : [];
      if (onward.length === 1) chain.push(onward[0].to);
    }
    const endsInSink = stage.role === 'merge' && chain[chain.length - 1].kind === 'sink';
    return { edge, partitionBy: hop?.partitionBy ?? [], toSink: endsInSink ? chain : undefined };
  }
}

function hasOnlyValues(rows: readonly Row[]): boolean {
  for (let at = 0; at < rows.length; at++) if (rows[at].text === undefined && whyNotValue(rows[at].value)) return false;
  return true;
}

function dealRows(rows: Row[], partitionBy: readonly string[], lanes: number): Row[][] {
  if (lanes === 1) return [rows];
  const dealt: Row[][] = [];
  while (dealt.length < lanes) dealt.push(noRows());
  for (let at = 0; at < rows.length; at++)
    dealt[laneOfGroup(keyGroupOf(rows[at].value, partitionBy), lanes)].push(rows[at]);
  return dealt;
}

function needsMarks(topology: Topology, stage: Stage): boolean {
  const after = stage.outputs.map((id) => topology.stages[id]);
  return (
    stage.steps.some((step) => clockGrainOf(step) !== undefined) ||
    after.some((next) => next.inputs[0] === stage.id && needsMarks(topology, next))
  );
}

/** The step that made the records that leave by this port, as far as that can be told. */
function makerOf(step: Step, port: string): Step {
  return passesOn(step, port) && step.inputs.length === 1 ? makerOf(step.inputs[0].step, step.inputs[0].port) : step;
}
