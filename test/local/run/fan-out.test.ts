import { join } from 'node:path';
import { Pipeline } from 'shardline';
import { run } from 'shardline/local';
import { describe, expect, test } from 'vitest';
import { figuresOf } from '../../pipeline/harness.js';
import { jsonl, project } from '../../support/cli.js';

// Each epoch of 400 records fans out into 80,000 rows, which the split must send on in several parts.
const RECORDS = Array.from({ length: 1000 }, (_, n) => ({ t: n, n, unread: 'x' }));

const source = (steps: string) => `import { Pipeline, tumbling } from 'shardline';
const pipeline = new Pipeline('fan-out');
pipeline.source('in', { eventTime: 't' })
  .flatMap('expand', ({ n }) => {
    if (n % 350 === 349) throw new Error('refused');
    return Array.from({ length: 200 }, (_, k) => ({ n, k }));
  })
  .${steps}.sink('out');
export default pipeline;`;

const SAMPLE = "filter('sample', (r) => r.k === r.n % 200)";
const WINDOWS = "aggregate('w', { partitionBy: 'k', window: tumbling(300), fields: (a) => ({ n: a.sum('n') }) })";

async function resultOf(steps: string, options: object) {
  const cwd = project({ 'p.js': source(steps), 'in.jsonl': jsonl(RECORDS) });
  const result = await run(join(cwd, 'p.js'), { inputs: { in: join(cwd, 'in.jsonl') }, ...options }).wait();
  const { state, outputs, deadLetters } = result;
  return { state, out: outputs.out, letters: deadLetters.replaceAll(cwd, ''), counts: figuresOf(result) };
}

describe.each([1, 3])('an epoch that is sent in parts, at parallelism %i,', (parallelism) => {
  test.each([
    ['a filter', SAMPLE, 998],
    ['windows', WINDOWS, 800],
  ])('gives the sequential bytes through %s', async (_, steps, lines) => {
    const result = await resultOf(steps, { parallelism, batchSize: 400 });
    expect(result.out.split('\n').length - 1).toBe(lines);
    expect(result).toEqual(await resultOf(steps, { sequential: true }));
  });

  test('gives the same lines without ordering', async () => {
    const config = { pipeline: { ordering: 'none' } };
    const results = [{ parallelism, batchSize: 400, config }, { sequential: true }].map((it) => resultOf(WINDOWS, it));
    const [unordered, ordered] = (await Promise.all(results)).map(({ out }) => out.split('\n').sort());
    expect(unordered).toEqual(ordered);
  });

  test('ends its output at a failure in a later part', async () => {
    const config = { pipeline: { on_error: 'fail' } };
    const { state, out } = await resultOf(SAMPLE, { parallelism, batchSize: 400, config });
    expect(state).toBe('failed');
    expect(out).toBe(jsonl(RECORDS.slice(0, 349).map(({ n }) => ({ n, k: n % 200 }))));
  });
});

test('the rows of a burst reach the next step while its epoch is still being read', async () => {
  const seen = { expanded: 0, lead: 0 };
  const pipeline = new Pipeline('lead');
  const stateless = { stateless: true };
  pipeline
    .source<{ n: number }>('in')
    .flatMap('expand', ({ n }) => Array.from({ length: 500 }, (_, k) => ({ n, k, made: seen.expanded++ })), stateless)
    .scan('keyed', {
      ...stateless,
      partitionBy: 'k',
      init: () => 0,
      step: (s, r) => {
        seen.lead = Math.max(seen.lead, seen.expanded - r.made);
        return [s, 0];
      },
    })
    .sink('out');
  const options = { inputs: { in: { records: RECORDS } }, parallelism: 2, batchSize: 1000 };
  expect((await run(pipeline, options).wait()).state).toBe('done');
  expect(seen.expanded).toBe(500_000);
  // More than one record's rows, so this was not the sequential run.
  expect(seen.lead).toBeGreaterThan(500);
  expect(seen.lead).toBeLessThan(70_000);
});
