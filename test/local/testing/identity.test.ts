import { expect, test } from 'vitest';
import { jsonl, project, shardline } from '../../support/cli.js';

function verify(steps) {
  const pipeline = `import { Pipeline } from 'shardline';
    const TIERS = { gold: { name: 'gold' } };
    const IDLE = { name: 'idle' };
    const pipeline = new Pipeline('test');
    const input = pipeline.source('in').map('tier', (r) => ({ ...r, tier: TIERS.gold }));
    ${steps}.sink('out');
    export default pipeline;`;
  const cwd = project({ 'p.js': pipeline, 'in.jsonl': jsonl([{ k: 1 }, { k: 1 }]) });
  return shardline(['verify', 'p.js', '--input', 'in.jsonl', '--parallelism', '2'], { cwd });
}

test.each([
  ['a record after a shuffle', "distinct('d', { partitionBy: 'k' }).filter('it', (r) => r.tier === TIERS.gold)", 1],
  ['the state of a scan', "scan('it', { init: () => IDLE, step: (state) => [state, state === IDLE] })", 2],
  [
    'the state of a process',
    "process('it', { init: () => [IDLE], onRecord: (_, c) => c.emit(c.state.includes(IDLE)) })",
    2,
  ],
])('verify names identity as the cause when %s is compared with a constant', async (_, steps, line) => {
  const { code, stderr } = await verify(`input.${steps}`);
  expect([code, stderr]).toEqual([1, expect.stringContaining(`step "it" depends on an object's identity`)]);
  expect(stderr).toContain(`in.jsonl:${line}\n`);
});

test('verify allows such a comparison where nothing is copied', async () => {
  const { code, stderr } = await verify(
    "input.filter('it', (r) => r.tier === TIERS.gold).distinct('d', { partitionBy: 'k' })",
  );
  expect([code, stderr]).toEqual([0, expect.stringContaining('Verified')]);
});

test('verify refuses state with a getter', async () => {
  const { code, stderr } = await verify(
    "input.scan('it', { init: () => ({ get mean() { return 1; } }), step: (s) => [s, s.mean] })",
  );
  expect([code, stderr]).toEqual([1, expect.stringContaining('step "it" stored a getter "mean"')]);
});
