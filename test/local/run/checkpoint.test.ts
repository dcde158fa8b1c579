import { spawnSync } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { MAIN, project, shardline, startShardline, until } from '../../support/cli.js';
import { events, LEDGER, RUN, resultsIn } from './ledger.js';

const INPUT = events(0, 6000);
const DURABLE = [...RUN, '--state-dir', 'state', '--batch-size', '50'];
const SLOW = { PAUSE_MS: '25' };
const ledger = (input = INPUT) => project({ 'ledger.ts': LEDGER, 'in.jsonl': input });
const sizeOf = (path) => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
const checkpointIn = (cwd) =>
  existsSync(join(cwd, 'state/checkpoint')) ? readFileSync(join(cwd, 'state/checkpoint'), 'hex') : '';

/** Starts a slow run, and signals it once it has made a new checkpoint and written beyond that. */
async function interrupt(cwd, signal, parallelism = 2) {
  const before = checkpointIn(cwd);
  const running = startShardline([...DURABLE, '--parallelism', String(parallelism)], { cwd, env: SLOW });
  await until(() => checkpointIn(cwd) !== before);
  const size = sizeOf(join(cwd, 'out.jsonl'));
  await until(() => sizeOf(join(cwd, 'out.jsonl')) > size);
  running.child.kill(signal);
  return running.exited;
}

let expected = [];
beforeAll(async () => {
  const cwd = ledger();
  expect((await shardline([...RUN, '--sequential'], { cwd })).code).toBe(3);
  expected = resultsIn(cwd);
});

test('a run killed twice finishes with the same files, each time at another parallelism', async () => {
  const cwd = ledger();
  expect((await interrupt(cwd, 'SIGKILL', 2)).signal).toBe('SIGKILL');
  expect((await interrupt(cwd, 'SIGKILL', 1)).signal).toBe('SIGKILL');
  const last = await shardline([...DURABLE, '--parallelism', '3'], { cwd });
  expect(last.stderr).toMatch(/6,000 records in.*resumed from a checkpoint/);
  expect(last.code).toBe(3);
  expect(resultsIn(cwd)).toEqual(expected);

  expect((await shardline(DURABLE, { cwd })).code).toBe(3);
  expect(resultsIn(cwd)).toEqual(expected);
});

test.skipIf(process.platform === 'win32')(
  'a run that fills the disk says so, and finishes once there is room',
  async () => {
    const cwd = ledger();
    // A limit on file size fails a write halfway, as a full disk does.
    const script = `trap '' XFSZ; ulimit -f 150; exec "$@"`;
    const full = spawnSync('bash', ['-c', script, 'bash', process.execPath, MAIN, ...DURABLE], {
      cwd,
      env: { ...process.env, PAUSE_MS: '8' },
    });
    expect([full.status, String(full.stderr)]).toEqual([1, expect.stringContaining('Cannot write out.jsonl')]);
    await shardline(DURABLE, { cwd });
    expect(resultsIn(cwd)).toEqual(expected);
  },
);

test('a followed file is checkpointed while it is quiet, and continued after a kill', async () => {
  const cwd = ledger(INPUT.slice(0, 5000));
  const running = startShardline([...DURABLE, '--follow'], { cwd });
  await until(() => checkpointIn(cwd));
  const second = await shardline(DURABLE, { cwd });
  expect([second.code, second.stderr]).toEqual([2, expect.stringContaining('in use by another run')]);
  running.child.kill('SIGKILL');
  await running.exited;

  appendFileSync(join(cwd, 'in.jsonl'), INPUT.slice(5000));
  const again = startShardline([...DURABLE, '--follow'], { cwd });
  const lastRecord = expected[0].lastIndexOf('"kinds"');
  await until(() => sizeOf(join(cwd, 'out.jsonl')) > lastRecord);
  again.child.kill('SIGINT');
  expect((await again.exited).code).toBe(3);
  const [output] = resultsIn(cwd);
  expect(output).toBe(expected[0].slice(0, output.length));
  expect(output.length).toBeLessThan(expected[0].length);
});

describe('after Ctrl-C', () => {
  const cwd = ledger();
  const pristine = project();
  let stopped = {};
  beforeAll(async () => {
    stopped = await interrupt(cwd, 'SIGINT');
    cpSync(cwd, pristine, { recursive: true });
  });

  const edit = (name, change) => writeFileSync(join(cwd, name), change(readFileSync(join(cwd, name))));
  const link = () => `state/${readdirSync(join(cwd, 'state')).find((name) => name.startsWith('state-'))}`;
  const flipLast = (bytes) => bytes.with(-1, bytes.at(-1) ^ 1);
  const replace = (from, to) => (bytes) => String(bytes).replace(from, to);

  test.each([
    ['a changed input', () => edit('in.jsonl', replace('"u1"', '"u2"')), 'in.jsonl'],
    ['a shortened output', () => edit('out.jsonl', (bytes) => bytes.subarray(0, 9)), 'shorter'],
    ['a damaged checkpoint', () => edit('state/checkpoint', flipLast), 'damaged'],
    ['damaged state', () => edit(link(), flipLast), 'damaged'],
    ['missing state', () => rmSync(join(cwd, link())), 'missing'],
    ['a newer format', () => edit('state/checkpoint', (bytes) => bytes.with(1, 2)), 'format version 2'],
    ['a renamed step', () => edit('ledger.ts', replace("'total'", "'sum'")), 'state of step "total"'],
    ['another window', () => edit('ledger.ts', replace('tumbling(300)', 'tumbling(200)')), 'step "shops"'],
  ])('%s is refused, and nothing is touched', async (_, spoil, message) => {
    cpSync(pristine, cwd, { recursive: true });
    spoil();
    const before = [resultsIn(cwd), checkpointIn(cwd)];
    const { code, stderr } = await shardline([...DURABLE, '--parallelism', '1'], { cwd });
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
    expect([resultsIn(cwd), checkpointIn(cwd)]).toEqual(before);
  });

  test('the run has stopped on a whole line, and the same command finishes it', async () => {
    expect([stopped.code, stopped.stderr]).toEqual([130, expect.stringContaining('The same command resumes')]);
    cpSync(pristine, cwd, { recursive: true });
    expect(resultsIn(cwd)[0]).toMatch(/\n$/);
    await shardline(DURABLE, { cwd });
    expect(resultsIn(cwd)).toEqual(expected);
  });
});
