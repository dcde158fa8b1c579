import type { Step } from './step.js';

/** One connection: records leaving `from` by `port` arrive at `to` in `slot`. */
export interface Edge {
  /** Its place in `Graph.edges`. */
  readonly id: number;
  readonly from: Step;
  readonly port: string;
  readonly to: Step;
  readonly slot: number;
}

/** A pipeline's steps with their connections worked out. Immutable. */
export class Graph {
  /** Depth first from the sources, each step after all its inputs. The clock advances steps in this order. */
  readonly steps: readonly Step[];
  /** In declaration order, as are `sinks`. A source's place in this list is its number. */
  readonly sources: readonly Step<'source'>[];
  readonly sinks: readonly Step<'sink'>[];
  readonly edges: readonly Edge[];

  constructor(
    readonly name: string,
    declared: readonly Step[],
  ) {
    this.sources = declared.filter((step) => step.kind === 'source');
    this.sinks = declared.filter((step) => step.kind === 'sink');
    this.edges = declared
      .flatMap((to) => to.inputs.map(({ step, port }, slot) => ({ from: step, port, to, slot })))
      .map((edge, id) => ({ id, ...edge }));

    const ordered = new Set<Step>();
    const visit = (step: Step) => {
      if (ordered.has(step) || !step.inputs.every((input) => ordered.has(input.step))) return;
      ordered.add(step);
      for (const edge of this.edgesFrom(step)) visit(edge.to);
    };
    this.sources.forEach(visit);
    this.steps = [...ordered];
  }

  step(name: string): Step | undefined {
    return this.steps.find((step) => step.name === name);
  }

  /** In the order that a record takes them. */
  edgesFrom(step: Step, port?: string): Edge[] {
    return this.edges.filter((edge) => edge.from === step && (port === undefined || edge.port === port));
  }

  /** In slot order. */
  edgesInto(step: Step): Edge[] {
    return this.edges.filter((edge) => edge.to === step);
  }

  /** The step and everything that its records can reach. */
  downstream(step: Step): Set<Step> {
    const reached = new Set([step]);
    for (const next of reached) for (const edge of this.edgesFrom(next)) reached.add(edge.to);
    return reached;
  }

  /**
   * Whether the step's clock is cut down to whole milliseconds. Otherwise a record in a window's last millisecond would
   * move it past the time of that window's rows, which are still to come.
   */
  hasWholeClock(step: Step): boolean {
    return this.steps.some((it) => it.traits.backdates && it !== step && this.downstream(it).has(step));
  }

  /** Numbers of the sources that feed the step, without tables. Its clock is the lowest of theirs. */
  sourcesOf(step: Step): number[] {
    return this.sources.flatMap((source, number) =>
      !source.table && this.downstream(source).has(step) ? [number] : [],
    );
  }
}
