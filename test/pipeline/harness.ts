import { Pipeline, type SourceOptions, type Stream } from 'shardline';
import { type RunOptions, type RunResult, run } from 'shardline/local';
import { expect } from 'vitest';
import { parseJsonl } from '../support/cli.js';

/** The counts without their hints, which quote places in the source. Lanes may be ahead of a failure, so it has none. */
export function figuresOf({ state, counts }: RunResult) {
  return Object.fromEntries(
    Object.entries(state === 'done' ? counts : {}).map(([step, { hint: _, ...figures }]) => [step, figures]),
  );
}

/** Runs sequentially and in three lanes, insists on the same bytes from both, and returns what they gave. */
export async function runBothWays(pipeline: Pipeline, inputs: Record<string, unknown[] | string>, config?: object) {
  const bound = Object.entries(inputs).map(([source, input]) => [
    source,
    Array.isArray(input) ? { records: input } : input,
  ]);
  const runWith = async (options: Partial<RunOptions>) => {
    const result = await run(pipeline, { inputs: Object.fromEntries(bound), config, ...options }).wait();
    const { state, outputs: text, deadLetters, error } = result;
    return { state, text, deadLetters, error: error?.message, counts: figuresOf(result) };
  };
  const same = await runWith({ sequential: true });
  expect(await runWith({ parallelism: 3, batchSize: 2 })).toEqual(same);
  const outputs = Object.fromEntries(Object.entries(same.text).map(([sink, text]) => [sink, parseJsonl(text)]));
  return { ...same, outputs, out: outputs.out, dead: parseJsonl(same.deadLetters) };
}

/** A pipeline from the source `in` to the sink `out`. */
export function chain<T, U>(build: (input: Stream<T>) => Stream<U>, options: SourceOptions<T, unknown> = {}): Pipeline {
  const pipeline = new Pipeline('test');
  build(pipeline.source<T>('in', options)).sink('out');
  return pipeline;
}

/** Runs `records` through a chain. */
export function through<T, U>(
  records: T[],
  build: (input: Stream<T>) => Stream<U>,
  options?: SourceOptions<T, unknown>,
) {
  return runBothWays(chain(build, options), { in: records });
}

/** As `through`, with the field `t` as event time. */
export function timed<T extends { t: number }, U>(records: T[], build: (input: Stream<T>) => Stream<U>, lateness = 0) {
  return through(records, build, { eventTime: (record) => record.t, lateness });
}

export const at = (...times: number[]) => times.map((t) => ({ t }));

/** Replaces each record by its time. */
export function timesOf<T>(stream: Stream<T>): Stream<number> {
  return stream.process<null, number>('time', {
    init: () => null,
    onRecord: (_, context) => context.emit(context.time),
  });
}

export function fail(message: string): never {
  throw new Error(message);
}
