import { appendFileSync, cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { jsonl, parseJsonl, project, ROOT, shardline, startShardline, until } from '../../support/cli.js';

// Each folder is a run of every kind of state, stopped after 30 records under --follow. Never rewrite one.
const FIXTURES = join(ROOT, 'test/fixtures/checkpoint');
const RUN = ['run', 'pipeline.js', '--input', 'in.jsonl'];
const RESUME = [...RUN, '--output', 'out.jsonl', '--state-dir', 'state'];

function copyOfFixture(version) {
  const cwd = project();
  cpSync(join(FIXTURES, version), cwd, { recursive: true });
  return cwd;
}

/** The records that follow a fixture's own, up to this time. */
const recordsUpTo = (end) => Array.from({ length: end - 30 }, (_, at) => ({ t: 30 + at, k: at % 3, v: at % 4 }));

/**
 * The release that wrote version 1 expired keys only by the clock, so it dropped the records at 28 and 29. Each `v`
 * therefore passes again at its first record after the resume, from 30 to 33, and then 25 or more after that.
 */
const DISTINCT_AFTER_V1 = [0, 1, 2, 3, 30, 31, 32, 33, 58, 59];

/** What one thread makes of the folder's input. */
async function expectedOutput(cwd, version) {
  const code = readFileSync(join(cwd, 'pipeline.js'), 'utf8');
  const passing = `events.filter('distinct', ({ t }) => [${DISTINCT_AFTER_V1}].includes(t))`;
  writeFileSync(join(cwd, 'expected.js'), version === 'v1' ? code.replace(/events\.distinct\(.*\)/, passing) : code);
  return (await shardline([...RUN.with(1, 'expected.js'), '--sequential'], { cwd })).stdout;
}

const read = (cwd, name, encoding = 'utf8') => readFileSync(join(cwd, name), encoding);

test.each(readdirSync(FIXTURES))('a state directory of format %s resumes to the sequential output', async (version) => {
  const cwd = copyOfFixture(version);
  appendFileSync(join(cwd, 'in.jsonl'), jsonl(recordsUpTo(60)));
  const resumed = await shardline([...RESUME, '--parallelism', '3'], { cwd });
  expect([resumed.code, resumed.stderr]).toEqual([0, expect.stringContaining('resumed from a checkpoint')]);
  expect(read(cwd, 'out.jsonl')).toBe(await expectedOutput(cwd, version));
});

test('totals stored without names are matched by position once, and by name from then on', async () => {
  const cwd = copyOfFixture('v1');
  const [next, ...rest] = recordsUpTo(60);
  const before = read(cwd, 'state/checkpoint', 'hex');
  appendFileSync(join(cwd, 'in.jsonl'), jsonl([next]));
  const first = startShardline([...RESUME, '--follow'], { cwd });
  await until(() => read(cwd, 'state/checkpoint', 'hex') !== before);
  first.child.kill('SIGINT');
  expect((await first.exited).code).toBe(0);

  appendFileSync(join(cwd, 'in.jsonl'), jsonl(rest));
  const expected = await expectedOutput(cwd, 'v1');
  const swapped = read(cwd, 'pipeline.js').replace("n: a.count(), sum: a.sum('t')", "sum: a.sum('t'), n: a.count()");
  writeFileSync(join(cwd, 'pipeline.js'), swapped);
  expect((await shardline(RESUME, { cwd })).code).toBe(0);
  expect(parseJsonl(read(cwd, 'out.jsonl'))).toEqual(parseJsonl(expected));
  expect(read(cwd, 'out.jsonl')).toMatch(/"sum":\d+,"n":/);
});
