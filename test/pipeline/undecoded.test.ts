import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { DEFAULT_CONFIG } from '../../dist/planner/config/config.js';
import { makePlan } from '../../dist/planner/planner.js';
import { jsonl, parseJsonl, project, until } from '../support/cli.js';
import { chain, runBothWays } from './harness.js';

const TIMED = { eventTime: 't', lateness: 5 };
const records = Array.from({ length: 200 }, (_, n) => ({
  t: n - (n % 3) - (n % 41 === 0 ? 20 : 0),
  k: n % 7,
  v: n % 31 === 0 ? null : { n },
  note: `note ${n}`,
}));
const csv = `t,k,v,note\n${records.map(({ t, k, note }, n) => `${t},${k},${n % 3},${note}\n`).join('')}`;

// Their functions throw where `v` is null.
const STEPS = {
  match: (s) =>
    s.match('s', { partitionBy: 'k', within: 30, pattern: [{ as: 'x', where: (r) => r.v.n % 3 !== 0, times: 2 }] }),
  join: (s) => s.join('s', s, { type: 'full', on: 'k', between: [7, 7], combine: (l, r) => [l?.v.n, r ? r.t : 0] }),
};

test.each(Object.entries(STEPS))('a %s that decodes few fields still gives whole records', async (_, step) => {
  const withLate = (s) => ((it) => it.union('all', it.late))(step(s));
  for (const pipeline of [chain(step, TIMED), chain(withLate, TIMED)]) {
    const { projection } = makePlan(graphOf(pipeline), DEFAULT_CONFIG, { target: 'threads' }).sources[0];
    expect(projection.deferredAt).toEqual(['s']);
    expect(projection.paths).not.toContainEqual(['note']);
    const cwd = project({ 'in.jsonl': jsonl(records), 'in.csv': csv });
    const { dead } = await runBothWays(pipeline, { in: join(cwd, 'in.jsonl') });
    expect(dead.filter(({ code, record }) => code === 'error' && record.note).length).toBeGreaterThan(3);
    expect((await runBothWays(pipeline, { in: join(cwd, 'in.csv') })).out.length).toBeGreaterThan(50);
  }
});

test.each([
  ['match', (where) => (s) => s.match('s', { partitionBy: 'k', within: 9, pattern: [{ as: 'x', where }] })],
  ['join', (combine) => (s) => s.join('s', s, { type: 'left', on: 'k', between: [1, 9], combine })],
])('a %s saves whole records, of which later code may read more', async (_, step) => {
  const cwd = project({ 'in.jsonl': jsonl(Array.from({ length: 50 }, (_, k) => ({ t: 0, k, note: 'kept' }))) });
  const [input, out, stateDir] = ['in.jsonl', 'out.jsonl', 'state'].map((name) => join(cwd, name));
  const options = { inputs: { in: input }, outputs: { out }, stateDir, parallelism: 2 };
  const first = run(
    chain(
      step((r) => r.k),
      TIMED,
    ),
    { ...options, follow: true },
  );
  await until(() => first.counts().in?.in === 50);
  first.cancel();
  await first.wait();
  appendFileSync(input, '\n');
  await run(
    chain(
      step((r) => r.note),
      TIMED,
    ),
    options,
  ).wait();
  expect(parseJsonl(readFileSync(out, 'utf8')).filter((row) => JSON.stringify(row).includes('kept'))).toHaveLength(50);
});
