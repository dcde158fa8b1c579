import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { jsonl, MAIN, parseJsonl, project, shardline, startShardline, until } from '../../support/cli.js';

/** Text that cannot be deflated. */
const hashOf = (n: number) => createHash('shake256', { outputLength: 750 }).update(String(n)).digest('base64');
const sizeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

// Under --watch, a batch is retried for ever in new containers, as on Lambda.
test.concurrent('a stray error that keeps ending the function convicts no record, and state stays right', async ({
  expect,
}) => {
  const cwd = project({
    broken: '',
    'in.jsonl': jsonl([1, 2, 3].map((n) => ({ n }))),
    'p.ts': `import { appendFileSync, existsSync } from 'node:fs';
import { Pipeline } from 'shardline';
const pipeline = new Pipeline('p');
pipeline.source('in')
  .scan('sum', { init: () => 0, step: (sum, { n }) => [sum + n, sum + n] })
  .mapAsync('audit', async (sum) => {
    if (sum !== 3 || !existsSync('broken')) return sum;
    appendFileSync('deaths', 'x');
    setTimeout(() => { throw new Error('audit failed'); });
    return new Promise((done) => setTimeout(done, 5000, sum));
  }).sink('out');
export default pipeline;`,
  });
  const args = ['emulate', 'p.ts', '--input', 'in.jsonl', '--parallelism', '1', '--follow', '--watch'];
  const running = startShardline(args, { cwd });
  // Six deaths convict a record that is held responsible.
  await until(() => sizeOf(join(cwd, 'deaths')) > 7 || running.stdout);
  rmSync(join(cwd, 'broken'));
  await until(() => running.stdout.includes('6'));
  running.child.kill('SIGINT');
  const { code, stdout, stderr } = await running.exited;
  expect([code, parseJsonl(stdout)]).toEqual([0, [1, 3, 6]]);
  expect(stderr).toContain('audit failed (p.ts:9)');
  expect(existsSync(join(cwd, 'p.dead-letters.jsonl'))).toBe(false);
});

test.concurrent('a write that finds no room is one sentence, and the same command then finishes', async ({
  expect,
}) => {
  const records = Array.from({ length: 2500 }, (_, n) => ({ n, text: hashOf(n) }));
  const cwd = project({
    'in.jsonl': jsonl(records),
    'p.ts': `import { Pipeline } from 'shardline';
const pipeline = new Pipeline('p');
pipeline.source('in').scan('count', { init: () => 0, step: (n) => [n + 1, n + 1] }).sink('out');
export default pipeline;`,
  });
  // Batches this small go through the input stream, and not the bucket.
  const args =
    'emulate p.ts --input in.jsonl --output out.jsonl --state-dir state --parallelism 1 --batch-size 55'.split(' ');
  // A limit on file size fails a write halfway, as a full disk does. The first stops the asset, the second a stream.
  for (const [limitKb, place] of [
    [100, /state/],
    [1500, /state\/kinesis/],
  ] as const) {
    const script = `trap '' XFSZ; ulimit -f ${limitKb}; exec "$@"`;
    const full = spawnSync('bash', ['-c', script, 'bash', process.execPath, MAIN, ...args], { cwd, encoding: 'utf8' });
    expect([full.status, full.stderr]).toEqual([1, expect.stringMatching(/^error: Cannot write .*largest size.*\n$/)]);
    expect(full.stderr).toMatch(place);
  }
  expect((await shardline(args, { cwd })).code).toBe(0);
  expect(readFileSync(join(cwd, 'out.jsonl'), 'utf8')).toBe(jsonl(records.map(({ n }) => n + 1)));
});
