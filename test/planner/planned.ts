import { Pipeline, type Stream, tumbling } from 'shardline';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { parseConfig } from '../../dist/planner/config/parse.js';
import type { PlanOptions } from '../../dist/planner/context.js';
import type { Plan } from '../../dist/planner/plan.js';
import { makePlan } from '../../dist/planner/planner.js';

export interface Row {
  ts: number;
  a: number;
  b: number;
  c: number;
}

export type Build = (input: Stream<Row>, pipeline: Pipeline) => unknown;

/** The graph of a pipeline whose first source is `in`. */
export function graphFrom(build: Build) {
  const pipeline = new Pipeline('test');
  build(pipeline.source<Row>('in', { eventTime: 'ts' }), pipeline);
  return graphOf(pipeline);
}

export function planned(build: Build, yaml = '', options: Partial<PlanOptions> = {}): Plan {
  const graph = graphFrom(build);
  return makePlan(graph, parseConfig(yaml, { file: 'test.yaml', graph, env: {} }), { target: 'lambda', ...options });
}

/** A config whose steps are set one to a line, from line 4. */
export function steps(settings: Record<string, string>, ...pipeline: string[]): string {
  const lines = Object.entries(settings).map(([name, setting]) => `        ${name}: { ${setting} }`);
  return ['pipeline:', '  segments:', '    - steps_config:', ...lines, ...pipeline.map((it) => `  ${it}`)].join('\n');
}

/** Each segment in one line: `steps | routing key | lanes`. */
export function outline(plan: Plan): string[] {
  return plan.segments.map(
    (it) => `${it.steps.join(' ')} | ${[it.routing, ...it.partitionBy].join(' ')} | ${it.parallelism}`,
  );
}

export function reasons(plan: Plan): string {
  return plan.segments.flatMap((segment) => segment.reasons).join('\n');
}

/** Options for a scan that passes its record on. */
export function keyed(partitionBy: (keyof Row)[], forwards: (keyof Row)[] = []) {
  return { partitionBy, forwards, init: () => 0, step: (count: number, row: Row) => [count + 1, row] as const };
}

export function counts<K extends keyof Row>(...partitionBy: K[]) {
  return {
    partitionBy,
    window: tumbling('5s'),
    fields: <N>(a: { count(): N }) => ({ total: a.count() }),
  };
}

export const same = <T>(record: T) => record;
