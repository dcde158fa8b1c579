import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findDeployment } from '../../dist/operations/find.js';
import { parseJsonl, project } from '../support/cli.js';
import { emulated } from './emulated.js';

const FIXED = join(project(), 'fixed');

const PIPELINE = `
import { existsSync } from 'node:fs';
import { Pipeline, tumbling } from 'shardline';
const pipeline = new Pipeline('mixed');
const unless = (broken, value) => {
  if (broken && !existsSync(${JSON.stringify(FIXED)})) throw new Error('not yet');
  return value;
};
const lines = pipeline.source('lines', { format: 'text', parse: (line) => unless(line.startsWith('parse'), { line }) });
const { plain, words } = lines.route('kind', ({ line }) => (line.includes(' ') ? 'words' : 'plain'), ['plain', 'words']);
const split = words.flatMap('split-up', ({ line }) => line.split(' ')).map('word', (word) => unless(word === 'bad', word));
const direct = pipeline.source('direct').map('first', (id) => unless(true, id));
pipeline
  .source('timed', { eventTime: 't' })
  .aggregate('count', { window: tumbling('1s'), fields: (a) => ({ n: a.count() }) })
  .map('row', (row) => unless(true, row))
  .union('all', plain.map('line', ({ line }) => line), split, direct)
  .sink('out');
export default pipeline;`;

test('replay finds the input of each kind of letter, or says why it cannot', async () => {
  const { ok, run, endpoint } = await emulated({ 'p.ts': PIPELINE }, ['--parallelism', '1']);
  const tail = async (...flags) => (await ok(['tail', 'mixed', ...flags])).stdout;
  await ok(['put', 'p.ts', '--source', 'lines'], 'one\nparse1\ngood bad\nparse2\n');
  await ok(['put', 'p.ts', '--source', 'direct'], '18446744073709551617\n');
  await ok(['put', 'p.ts', '--source', 'timed'], '{"t":0}\n{"t":5000}\n{"t":1}\n');
  const letters = parseJsonl(await tail('--dead-letters', '--limit', '6'));
  expect(letters.map(({ step }) => step).sort()).toEqual(['count', 'first', 'lines', 'lines', 'row', 'word']);

  writeFileSync(FIXED, '');
  const { code, stderr } = await run(['replay', 'p.ts']);
  expect(code).toBe(3);
  expect(stderr).toMatch(/^Replayed 5 dead letters\.\nLeft out 1, .*late again\.\n5 of 5 got through\.\n$/);
  const replayed = (await tail('--from', '2', '--no-follow')).trim().split('\n');
  const row = '{"windowStart":0,"windowEnd":1000,"n":1}';
  expect(replayed.sort()).toEqual(['"bad"', '"parse1"', '"parse2"', '18446744073709551617', row]);

  // The release stored no inputs beside its letters. They enter at their source.
  const { deployment, store } = await findDeployment('mixed', { endpoint });
  await store.blobs.remove(await store.blobs.list('replay/inputs/'));
  const old = await run(['replay', 'p.ts', '--from', '0', '--dry-run']);
  expect(old.stderr).toContain('Would replay 3 dead letters.');
  for (const reason of ['"split-up" would repeat', 'late again', 'result of a window'])
    expect(old.stderr).toContain(reason);
  const again = await run(['replay', 'p.ts', '--from', '0', '--allow-repeats']);
  expect(again.stderr).toContain('4 of 4 got through.');
  const repeated = (await tail('--from', '7', '--no-follow')).trim().split('\n');
  expect(repeated.sort()).toEqual(['"bad"', '"good"', '"parse1"', '"parse2"', '18446744073709551617']);

  const newer = { method: 'PUT', body: '{"format":2}' };
  await fetch(`${endpoint}/${deployment.bucket}/replay/progress.json`, newer);
  expect(await run(['replay', 'p.ts'])).toMatchObject({ code: 1, stderr: expect.stringContaining('newer Shardline') });
});
