import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { bytes } from '../formats/reading.js';
import { MAIN, parseJsonl, project, shardline, startShardline, until } from '../support/cli.js';

const copying = (options = '{}') => `
  import { Pipeline } from 'shardline';
  const pipeline = new Pipeline('copy');
  pipeline.source('in', ${options}).sink('out');
  export default pipeline;`;
const isWindows = process.platform === 'win32';

describe('shardline run', () => {
  test.each([['--sequential'], ['--parallelism', '3', '--batch-size', '2']])(
    'reads untidy files of three formats into one CSV file under %s',
    async (...flags) => {
      const cwd = project({
        'p.ts': copying("{ columns: { n: 'number' } }"),
        'a.CSV': bytes('Export\r\n\r\nid; N \r\nZ', 0xfc, 'rich; 1,5\r\nshort\r\n'),
        'b.jsonl.gz': gzipSync(
          bytes('{"id":"=cmd","n":9007199254740993}\n\n"', 0xff, '"\n', '['.repeat(501), ']'.repeat(501)),
        ),
        'c.json': Buffer.from('\ufeff[\n{"n":null,"id":"😀"},\n{oops}]', 'utf16le'),
      });
      const inputs = ['a.CSV', 'b.jsonl.gz', 'c.json'].flatMap((name) => ['--input', name]);
      const args = ['run', 'p.ts', ...inputs, '--output', 'out.csv', '--dead-letters', 'dead.jsonl', ...flags];
      const { code, stderr } = await shardline(args, { cwd });
      expect(stderr).toContain('a.CSV: it is not UTF-8');
      expect(code).toBe(3);
      expect(readFileSync(join(cwd, 'out.csv'), 'utf8')).toBe(
        "id,n\r\nZürich,1.5\r\n'=cmd,9007199254740993\r\n😀,\r\n",
      );
      expect(parseJsonl(readFileSync(join(cwd, 'dead.jsonl'), 'utf8'))).toMatchObject([
        { code: 'unreadable', origin: { file: 'a.CSV', line: 5 }, record: 'short' },
        { origin: { file: 'b.jsonl.gz', line: 3 }, record: '"\\xFF"' },
        { origin: { file: 'b.jsonl.gz', line: 4 }, reason: expect.stringContaining('500') },
        { origin: { file: 'c.json', line: 3 }, record: '{oops}' },
      ]);
    },
  );

  test.each([
    ['lines', '{}', '1\n', '1\n'],
    ['CSV', "{ format: 'csv' }", 'a,b\r\n1,2\r\n', '{"a":"1","b":"2"}\n'],
    ['gzip', '{}', gzipSync('1\n'), '1\n'],
  ])('passes on %s from a slow standard input without waiting for more', async (_, options, first, expected) => {
    const running = startShardline(['run', 'p.ts'], { cwd: project({ 'p.ts': copying(options) }) });
    running.child.stdin.write(first);
    await until(() => running.stdout === expected);
    running.child.stdin.end();
    expect(await running.exited).toMatchObject({ code: 0, stdout: expected });
  });

  test.skipIf(isWindows)('reads a named pipe, and can be stopped while it is silent', async () => {
    const cwd = project({ 'p.ts': copying() });
    execFileSync('mkfifo', ['pipe'], { cwd });
    const running = startShardline(['run', 'p.ts', '--input', 'pipe'], { cwd });
    const pipe = await open(join(cwd, 'pipe'), 'w');
    await pipe.write('1\n');
    await until(() => running.stdout === '1\n');
    running.child.kill('SIGINT');
    expect(await running.exited).toMatchObject({ signal: null, stdout: '1\n' });
    await pipe.close();
  });

  test('gives one line when its output pipe is closed', async () => {
    const running = startShardline(['run', 'p.ts'], { cwd: project({ 'p.ts': copying() }) });
    running.child.stdin.write('1\n');
    await until(() => running.stdout);
    running.child.stdout.destroy();
    running.child.stdin.write('2\n');
    expect(await running.exited).toMatchObject({
      code: 1,
      stderr: 'error: Cannot write to standard output: the program reading it has closed the pipe.\n',
    });
  });

  test.skipIf(!existsSync('/dev/full'))('gives one line when the disk is full', async () => {
    const cwd = project({ 'p.ts': copying() });
    expect(await shardline(['run', 'p.ts', '--output', '/dev/full'], { cwd, stdin: '1\n' })).toMatchObject({
      code: 1,
      stderr: 'error: Cannot write /dev/full: the disk is full. Free some space and run again.\n',
    });
  });

  test.skipIf(isWindows)('fails when a file behind standard output takes only part of the last write', () => {
    const cwd = project({ 'p.ts': copying(), 'in.jsonl': '123456789\n'.repeat(900) });
    const script = 'ulimit -f 8; exec "$0" "$1" run p.ts --input in.jsonl > out.jsonl';
    const { status, stderr } = spawnSync('sh', ['-c', script, process.execPath, MAIN], { cwd, encoding: 'utf8' });
    expect([status, stderr]).toEqual([1, expect.stringContaining('Cannot write to standard output')]);
  });

  test.skipIf(isWindows)('takes the standard streams by their device names', async () => {
    const flags = ['--input', '/dev/stdin', '--output', '/dev/stdout', '--dead-letters', '/dev/stderr'];
    const result = await shardline(['run', 'p.ts', ...flags], {
      cwd: project({ 'p.ts': copying() }),
      stdin: '1\n{oops',
    });
    expect(result).toMatchObject({ code: 3, stdout: '1\n', stderr: expect.stringContaining('"record":"{oops"') });
  });

  test('leaves an input alone when it is also named as the output', async () => {
    const cwd = project({ 'p.ts': copying(), 'in.jsonl': '1\n' });
    const { code, stderr } = await shardline(['run', 'p.ts', '--input', 'in.jsonl', '--output', './in.jsonl'], { cwd });
    expect([code, stderr]).toEqual([2, expect.stringContaining('same file as the input in.jsonl')]);
    expect(readFileSync(join(cwd, 'in.jsonl'), 'utf8')).toBe('1\n');
  });
});
