import { appendFileSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { session } from 'shardline';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import { chain } from '../pipeline/harness.js';
import { jsonl, project, until } from '../support/cli.js';

const HELD = 5000;
const record = (t: number) => ({ t, k: 'a', v: t / 10 });
const sides = (stream) => stream.route('side', ({ t }) => (t % 2 ? 'odd' : 'even'), ['even', 'odd']);
const pair = { on: 'k', combine: (a, b) => [a.v, b?.v] };

test.each([
  ['session', (s) => s.aggregate('s', { partitionBy: 'k', window: session(5), fields: (a) => ({ v: a.sum('v') }) })],
  ['join', (s) => ((it) => it.even.join('s', it.odd, { ...pair, within: 1 }))(sides(s))],
  ['lookup', (s) => ((it) => it.even.lookup('s', it.odd, pair))(sides(s))],
  ['batch', (s) => s.batch('s', { size: 2 * HELD })],
])('one more record in a large %s adds only a little to saved state', async (_, steps) => {
  const pipeline = chain(steps, { eventTime: 't', lateness: '1m' });
  const cwd = project({ 'in.jsonl': jsonl(Array.from({ length: HELD }, (_, t) => record(t))) });
  const [input, out, stateDir] = ['in.jsonl', 'out.jsonl', 'state'].map((name) => join(cwd, name));
  const options = { inputs: { in: input }, outputs: { out }, stateDir };
  const sizes = [];
  // With this many deltas, some are compacted on the way.
  for (let count = HELD; count < HELD + 12; count++) {
    const running = run(pipeline, { ...options, follow: true });
    await until(() => running.state !== 'running' || running.counts().in?.in >= count);
    running.cancel();
    expect((await running.wait()).error).toBeFalsy();
    sizes.push(readdirSync(stateDir).reduce((sum, name) => sum + statSync(join(stateDir, name)).size, 0));
    appendFileSync(input, jsonl([record(count)]));
  }
  expect(sizes[1]).toBeGreaterThan(20_000);
  expect(sizes[11]).toBeGreaterThan(sizes[1]);
  expect(sizes[11] - sizes[1]).toBeLessThan(10 * 1000);

  await run(pipeline, options).wait();
  const { outputs } = await run(pipeline, { inputs: { in: input }, sequential: true }).wait();
  expect(readFileSync(out, 'utf8')).toBe(outputs.out);
});
