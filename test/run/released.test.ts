import { appendFileSync, cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { jsonl, project, ROOT, shardline } from '../support/cli.js';

// Each folder is a run of every kind of state, stopped after 30 records under --follow. Never rewrite one.
const FIXTURES = join(ROOT, 'test/fixtures/checkpoint');
const RUN = ['run', 'pipeline.js', '--input', 'in.jsonl'];

test.each(readdirSync(FIXTURES))('a state directory of format %s resumes to the sequential output', async (version) => {
  const cwd = project();
  cpSync(join(FIXTURES, version), cwd, { recursive: true });
  appendFileSync(
    join(cwd, 'in.jsonl'),
    jsonl(Array.from({ length: 30 }, (_, at) => ({ t: 30 + at, k: at % 3, v: at % 4 }))),
  );
  const resumed = await shardline([...RUN, '--output', 'out.jsonl', '--state-dir', 'state', '--parallelism', '3'], {
    cwd,
  });
  expect([resumed.code, resumed.stderr]).toEqual([0, expect.stringContaining('resumed from a checkpoint')]);
  expect(readFileSync(join(cwd, 'out.jsonl'), 'utf8')).toBe(
    (await shardline([...RUN, '--sequential'], { cwd })).stdout,
  );
});
