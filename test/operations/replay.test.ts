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
  expect(stderr).toContain('Replayed 3 dead letters.');
  for (const reason of ['"split-up" would repeat', 'late again', 'result of a window'])
    expect(stderr).toContain(reason);
  const replayed = (await tail('--from', '2', '--limit', '3')).trim().split('\n');
  expect(replayed.sort()).toEqual(['"parse1"', '"parse2"', '18446744073709551617']);

  expect((await ok(['replay', 'p.ts', '--allow-repeats'])).stderr).toBe('Replayed 1 dead letter.\n');
  expect(await tail('--from', '5', '--limit', '2')).toBe('"good"\n"bad"\n');
  const again = await run(['replay', 'p.ts', '--from', '0', '--allow-repeats', '--dry-run']);
  expect(again.stderr).toContain('Would replay 4 dead letters.');

  const newer = { method: 'PUT', body: '{"format":2}' };
  const { deployment } = await findDeployment('mixed', { endpoint });
  await fetch(`${endpoint}/${deployment.bucket}/replay/progress.json`, newer);
  expect(await run(['replay', 'p.ts'])).toMatchObject({ code: 1, stderr: expect.stringContaining('newer Shardline') });
});
