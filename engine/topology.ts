import type { Edge, Graph } from '../pipeline/graph.js';
import type { Step } from '../pipeline/step.js';
import type { Hop, Plan, Segment } from '../planner/plan.js';

/** What one function runs. All split segments together are one stage, and so is a collapsed plan. */
export interface Stage {
  /** Its place in `Topology.stages`. The split is 0, and every stage comes after its inputs. */
  readonly id: number;
  /** `split`, `merge`, or a worker segment's name. */
  readonly name: string;
  readonly role: Segment['role'];
  readonly routing: Segment['routing'];
  /** 1 for the split: each epoch starts in exactly one of its lanes, so receivers see them as one sender. */
  readonly lanes: number;
  /** Set for a round-robin stage that has a copy of a table. All its lanes must then take part in every epoch. */
  readonly copiesTable?: true;
  /** In the graph's order. */
  readonly steps: readonly Step[];
  /** Ids of the stages before and after it, ascending. A stage with no outputs is final. */
  readonly inputs: number[];
  readonly outputs: number[];
}

/** Whether each of the stage's lanes takes part only in the epochs whose records it gets. */
export const skipsEpochs = ({ routing, copiesTable }: Pick<Stage, 'routing' | 'copiesTable'>): boolean =>
  routing === 'round-robin' && !copiesTable;

export interface Address {
  readonly stage: number;
  readonly lane: number;
}

/** A plan laid over its graph: which lanes exist, and who hears from whom in each epoch. */
export class Topology {
  readonly stages: readonly Stage[];
  readonly #stageOf = new Map<Step, Stage>();

  constructor(
    readonly graph: Graph,
    readonly plan: Plan,
  ) {
    const inSplit = (segment: Segment) => plan.collapsed || segment.role === 'split';
    const splitSteps = plan.segments.filter(inSplit).flatMap((segment) => segment.steps);
    const split = { name: 'split', role: 'split', routing: 'shards', parallelism: 1, steps: splitSteps } as const;
    this.stages = [split, ...plan.segments.filter((segment) => !inSplit(segment))].map((segment, id) => ({
      id,
      name: segment.name,
      role: segment.role,
      routing: segment.routing,
      lanes: segment.parallelism,
      ...(segment.routing === 'round-robin' &&
        plan.hops.some((hop) => hop.toAll && segment.steps.includes(hop.to)) && { copiesTable: true as const }),
      steps: graph.steps.filter((step) => segment.steps.includes(step.name)),
      inputs: [],
      outputs: [],
    }));
    for (const stage of this.stages) for (const step of stage.steps) this.#stageOf.set(step, stage);
    for (const from of this.stages) {
      for (const to of this.stages) {
        if (from === to || this.edgesBetween(from, to).length === 0) continue;
        from.outputs.push(to.id);
        to.inputs.push(from.id);
      }
    }
  }

  stageOf(step: Step): Stage {
    return this.#stageOf.get(step) as Stage;
  }

  edgesBetween(from: Stage, to: Stage): Edge[] {
    return this.graph.edges.filter((edge) => this.stageOf(edge.from) === from && this.stageOf(edge.to) === to);
  }

  hopOf({ from, port, to, slot }: Edge): Hop | undefined {
    return this.plan.hops.find(
      (hop) => hop.from === from.name && hop.port === port && hop.to === to.name && hop.slot === slot,
    );
  }

  /** The lanes of a stage that take part in an epoch: all of them, unless each hears only of its own epochs. */
  lanesIn(stage: number, epoch: number): number[] {
    const { lanes } = this.stages[stage];
    return skipsEpochs(this.stages[stage]) ? [epoch % lanes] : Array.from({ length: lanes }, (_, lane) => lane);
  }

  /** Everyone that a lane of `stage` must hear from before it can run the epoch. */
  sendersTo(stage: number, epoch: number): Address[] {
    return this.stages[stage].inputs.flatMap((input) =>
      this.lanesIn(input, epoch).map((lane) => ({ stage: input, lane })),
    );
  }
}
