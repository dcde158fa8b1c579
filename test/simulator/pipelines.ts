import { Pipeline, type Stream, tumbling } from 'shardline';
import { DEAD_LETTERS } from '../../dist/functions/protocol/deliver.js';
import { delivered, linesOf } from './delivered.js';
import { Simulation, type SimulationOptions, topologyOf } from './simulation.js';

export interface Event {
  key: string;
  n: number;
  t?: number;
  text?: string;
}

/** The source `in`, then what `build` adds, then the sink `out`. */
export function pipelineWith<Out>(build: (input: Stream<Event>) => Stream<Out>, eventTime?: 't'): Pipeline {
  const pipeline = new Pipeline('test');
  build(pipeline.source<Event>('in', eventTime ? { eventTime } : {})).sink('out');
  return pipeline;
}

/** Each key's running sum of `n`. `each` sees every record, in the keyed step. */
export const summed = (input: Stream<Event>, name = 'sum', each: (event: Event) => void = () => {}) =>
  input.scan(name, {
    partitionBy: 'key',
    init: () => 0,
    step: (sum, event) => {
      each(event);
      return [sum + event.n, { key: event.key, sum: sum + event.n }];
    },
  });

export const sums = (): Pipeline => pipelineWith((input) => summed(input));

/** Counts by key in windows of ten seconds. */
export const windows = (): Pipeline =>
  pipelineWith(
    (input) =>
      input.aggregate('count', { partitionBy: 'key', window: tumbling('10s'), fields: (a) => ({ count: a.count() }) }),
    't',
  );

export function simulate(pipeline: Pipeline, settings: object = {}, steps: object = {}, options?: SimulationOptions) {
  return new Simulation(topologyOf(pipeline, settings, steps), options);
}

/** One Kinesis record for each event, partitioned by its key. */
export function send(simulation: Simulation, ...events: Event[]): void {
  for (const event of events) simulation.put('in', JSON.stringify(event), event.key);
}

/** Events of one key with these values of `n`. */
export const ofKey = (key: string, ...numbers: number[]): Event[] => numbers.map((n) => ({ key, n }));

export const output = ({ world, topology }: Simulation) =>
  delivered(world.aws, topology.plan.sinks[0]).map((line) => JSON.parse(line));

export const sumsOf = (simulation: Simulation): number[] => output(simulation).map((row) => row.sum);

export const deadLetters = ({ world }: Simulation) =>
  linesOf(world.aws.blobs.text(DEAD_LETTERS)).map((line) => JSON.parse(line));

export const messages = ({ world }: Simulation): string => [...new Set(world.errors.map(String))].join('\n');

/** Makes a fault strike at these occurrences, counted from 1, of a function's call. */
export function strike({ world }: Simulation, fault: string, fn: string, call: string, ...occurrences: number[]): void {
  let seen = 0;
  world.faults.force = (...at) => at.join() === [fault, call, fn].join() && occurrences.includes(++seen);
}

/** The mapping that feeds a stage of the deployed plan. */
export function mappingOf({ mappings, topology }: Simulation, stage: string) {
  const mapping = mappings.get(stage === 'in' ? stage : `${topology.plan.id}/${stage}`);
  if (!mapping) throw new Error(`nothing feeds "${stage}"`);
  return mapping;
}

/** Pauses the shards with these numbers, and lets all others run. */
export function pause(simulation: Simulation, stage: string, ...shards: number[]): void {
  const mapping = mappingOf(simulation, stage);
  mapping.isPaused = (id) => shards.includes(Number(id.slice(-12)));
  mapping.wakeAll();
}
