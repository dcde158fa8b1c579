import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { makeInput, ROOT } from '../../bench/harness/cache.js';
import type { Match } from '../../bench/harness/digest.js';
import { type Contender, race } from '../../bench/harness/race.js';
import { logs } from '../../bench/inputs/logs.js';
import { steadyRate } from '../../bench/parts/peers.js';
import { pageWith } from '../../bench/report/page.js';
import { readResults } from '../../bench/report/results.js';

describe('comparing outputs', () => {
  const cache = mkdtempSync(join(tmpdir(), 'shardline-bench-'));
  const input = logs(1);

  beforeAll(async () => {
    vi.stubEnv('SHARDLINE_BENCH_CACHE', cache);
    vi.spyOn(console, 'error').mockImplementation(() => {});
    await makeInput(input);
  });
  afterAll(() => rmSync(cache, { recursive: true }));

  const WRITE = "fs.writeFileSync(process.argv[1] + '/out', process.argv[2])";
  function writing(text: string): Contender {
    return ({ outputDir }) => [process.execPath, '--eval', WRITE, outputDir, text];
  }
  const compare = (ours: string, theirs: string, match: Match) => () =>
    race('job', input, { ours: writing(ours), theirs: writing(theirs) }, { rounds: 0, match });

  test('the same lines in another order match as lines, but not as bytes', () => {
    expect(compare('a\nb\n', 'b\na\n', 'lines')).not.toThrow();
    expect(compare('a\nb\n', 'b\na\n', 'bytes')).toThrow(/output of theirs .* is not ours/);
  });

  test('values swapped between lines do not match', () => {
    expect(compare('a1\nb2\n', 'a2\nb1\n', 'lines')).toThrow(/output of theirs/);
  });

  test('two empty outputs are refused', () => {
    expect(compare('', '', 'bytes')).toThrow(/no output to compare/);
  });
});

describe('reporting', () => {
  const usage = (wallS: number, cpuS = wallS) => ({ wallS, cpuS, peakMb: 100 });

  test('a steady rate leaves out a fixed start-up cost', () => {
    const series = [1, 1000, 5000].map((records) => ({ records, samples: [usage(0, 7 + records / 500)] }));
    expect(steadyRate(series, 'cpuS')).toBe(500);
  });

  test('a page gets its tables afresh and keeps its prose', () => {
    const row = (wallS: number) => ({ records: 10, loop: [usage(2)], shardline: [usage(wallS)] });
    const rows = { suspects: row(1), running: row(3) };
    const jobs = { machine: 'm', commit: 'c', date: 'd', rounds: 1, scale: 1, rows };
    const page = pageWith('Before.\n<!-- bench:jobs -->\nstale\n<!-- /bench -->\nAfter.', { jobs });
    expect(page).toMatch(/^Before\..*suspects.*\| 0\.50 +\|.*running.*\| 1\.50 +\|.*After\.$/s);
    expect(page).not.toMatch(/stale/);
  });

  test('the performance page shows exactly the published samples', () => {
    const page = readFileSync(join(ROOT, 'docs/performance.md'), 'utf8');
    expect(pageWith(page, readResults(join(ROOT, 'bench/results.json')))).toBe(page);
  });
});
