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

test.concurrent.each([
  ['session', (s) => s.aggregate('s', { partitionBy: 'k', window: session(5), fields: (a) => ({ v: a.sum('v') }) })],
  ['join', (s) => ((it) => it.even.join('s', it.odd, { ...pair, within: 1 }))(sides(s))],
  ['outer join', (s) => ((it) => it.even.join('s', it.odd, { ...pair, type: 'left', within: 1 }))(sides(s))],
  ['reorder', (s) => s.reorder('s', { partitionBy: 'k' })],
  ['lookup', (s) => ((it) => it.even.lookup('s', it.odd, pair))(sides(s))],
  ['batch', (s) => s.batch('s', { size: 2 * HELD })],
])('one more record in a large %s is saved as a small delta', async (_, steps) => {
  const pipeline = chain(steps, { eventTime: 't', lateness: '1m' });
  const cwd = project({ 'in.jsonl': jsonl(Array.from({ length: HELD }, (_, t) => record(t))) });
  const [input, out, stateDir] = ['in.jsonl', 'out.jsonl', 'state'].map((name) => join(cwd, name));
  const options = { inputs: { in: input }, outputs: { out }, stateDir };
  const loading = run(pipeline, { ...options, follow: true });
  await until(() => loading.counts().in?.in === HELD);
  loading.cancel();
  await loading.wait();

  const running = run(pipeline, { ...options, follow: true });
  const checkpoint = () => readFileSync(join(stateDir, 'checkpoint'), 'hex');
  const written = [];
  for (let t = HELD; t < HELD + 10; t++) {
    const [names, before] = [readdirSync(stateDir), checkpoint()];
    appendFileSync(input, jsonl([record(t)]));
    await until(() => checkpoint() !== before);
    const [name] = readdirSync(stateDir).filter((it) => it.startsWith('state-') && !names.includes(it));
    written.push(statSync(join(stateDir, name)).size);
  }
  running.cancel();
  await running.wait();
  // A run starts with a snapshot. Its eighth delta is written together with the seven before it.
  const [snapshot, ...deltas] = written;
  const [compacted] = deltas.splice(7, 1);
  expect(snapshot).toBeGreaterThan(100_000);
  expect(Math.max(...deltas)).toBeLessThan(1500);
  expect(compacted).toBeGreaterThan(4 * Math.min(...deltas));
  expect(readdirSync(stateDir).filter((name) => name.startsWith('state-'))).toHaveLength(3);

  await run(pipeline, options).wait();
  const { outputs } = await run(pipeline, { inputs: { in: input }, sequential: true }).wait();
  expect(readFileSync(out, 'utf8')).toBe(outputs.out);
});
