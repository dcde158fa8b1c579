import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { Pipeline, type Stream } from 'shardline';
import { run } from 'shardline/local';
import { afterAll, expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { timesOf } from '../pipeline/harness.js';
import { jsonl, parseJsonl, project } from '../support/cli.js';

interface Event {
  id: number;
  k: number | null;
  t: number;
}

const DISORDER_MS = 200;

/** Times are in quarters of a millisecond, which doubles hold exactly. Key 0 is hot. */
function drawEvents(seed: number): Event[] {
  const random = new Random(seed);
  return Array.from({ length: 5000 }, (_, id) => ({
    id,
    k: random.chance(0.03) ? null : random.chance(0.1) ? 0 : random.int(1, 60),
    t: Date.UTC(2026, 0, 1) + 2 * id - random.int(0, 4 * DISORDER_MS) / 4,
  }));
}

const dir = project({ 'l.jsonl': jsonl(drawEvents(1)), 'r.jsonl': jsonl(drawEvents(2)) });
const inputs = { l: join(dir, 'l.jsonl'), r: join(dir, 'r.jsonl') };
const database = await DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' });
const connection = await database.connect();
for (const [table, path] of Object.entries(inputs)) {
  const columns = "{ id: 'INTEGER', k: 'INTEGER', t: 'DOUBLE' }";
  await connection.run(`CREATE TABLE ${table} AS FROM read_json($path, columns = ${columns})`, { path });
}
afterAll(() => database.closeSync());

const query = async (sql: string) => (await connection.runAndReadAll(sql)).getRows();
const sorted = (rows: unknown[]) => rows.map((row) => JSON.stringify(row)).sort();
const combine = (left?: Event, right?: Event) => [left?.id ?? null, right?.id ?? null];

/** Each result's fields, then its time. */
async function resultsOf(build: (left: Stream<Event>, right: Stream<Event>) => Stream<unknown[]>) {
  const pipeline = new Pipeline('joins');
  const [left, right] = ['l', 'r'].map((name) =>
    pipeline.source<Event>(name, { eventTime: 't', lateness: DISORDER_MS }),
  );
  const results = build(left, right);
  results.sink('rows');
  timesOf(results).sink('times');
  const { state, outputs, deadLetters } = await run(pipeline, { inputs, parallelism: 3, batchSize: 500 }).wait();
  expect({ state, deadLetters }).toEqual({ state: 'done', deadLetters: '' });
  const times = parseJsonl(outputs.times);
  return parseJsonl(outputs.rows).map((row, at) => [...row, times[at]]);
}

const RANGES = [
  [0, 100],
  [-40, 15],
  [-90, -30],
  [20, 20],
];
const JOINS = (['inner', 'left', 'right', 'full'] as const).flatMap((type) =>
  RANGES.map(([from, to]) => ({ type, from, to })),
);

test.each(JOINS)(
  'a $type join between $from and $to has the rows and times that DuckDB gives',
  async ({ type, from, to }) => {
    const expected = await query(`
    SELECT l.id, r.id, CASE
      WHEN r.id IS NULL THEN greatest(l.t, l.t + (${to}))
      WHEN l.id IS NULL THEN greatest(r.t, r.t - (${from}))
      ELSE greatest(l.t, r.t) END
    FROM l ${type} JOIN r ON l.k = r.k AND r.t - l.t BETWEEN ${from} AND ${to}`);
    const results = await resultsOf((l, r) => l.join('join', r, { on: 'k', type, between: [from, to], combine }));
    expect(sorted(results)).toEqual(sorted(expected));
    expect(expected.length).toBeGreaterThan(5);
  },
);

test.each([undefined, 50])("a lookup with the ttl %s gives DuckDB's as-of join, in order of time", async (ttl) => {
  const expected = await query(`
    WITH versions AS (SELECT k, t, max(id) AS id FROM r WHERE k IS NOT NULL GROUP BY k, t)
    SELECT l.id, CASE WHEN l.t - v.t < ${ttl ?? 1e9} THEN v.id END, l.t
    FROM l ASOF LEFT JOIN versions v ON l.k = v.k AND l.t >= v.t
    ORDER BY l.t, l.id`);
  expect(await resultsOf((l, r) => l.lookup('lookup', r, { on: 'k', ttl, combine }))).toEqual(expected);
});
