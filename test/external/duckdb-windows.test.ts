import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { calendar, tumbling } from 'shardline';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { chain } from '../pipeline/harness.js';
import { jsonl, parseJsonl, project } from '../support/cli.js';

// Past years, on whose zone rules DuckDB's copy of the database and ours agree.
const [FROM, TO] = [Date.UTC(2010, 0), Date.UTC(2024, 0)];
const COUNT = 100_000;
const random = new Random(1);
const requests = Array.from({ length: COUNT }, (_, id) => ({
  id,
  t: Math.floor(FROM + ((id + random.next()) * (TO - FROM)) / COUNT),
  route: random.pick(['a', 'a', 'a', 'b', 'c']),
  user: random.chance(0.05) ? null : `user-${random.int(1, 20_000)}`,
  ms: random.chance(0.05) ? null : Math.round(Math.exp(12 * random.next())) / 10 - 3,
}));
const file = join(project({ 'in.jsonl': jsonl(requests) }), 'in.jsonl');

const offline = { autoinstall_known_extensions: 'false' };
const duckdb = await (await DuckDBInstance.create(':memory:', offline)).connect();
await duckdb.run('CREATE TABLE requests AS FROM read_json($1)', [file]);
const query = async (sql, values = []) => (await duckdb.runAndReadAll(sql, values)).getRowObjectsJS();

async function rowsOf(options) {
  const pipeline = chain((s) => s.aggregate('w', options), { eventTime: 't' });
  return parseJsonl((await run(pipeline, { inputs: { in: file }, parallelism: 3 }).wait()).outputs.out);
}

const ZONES = [
  'Europe/Berlin',
  'America/Sao_Paulo',
  'America/Havana',
  'Australia/Lord_Howe',
  'Pacific/Apia',
  'Asia/Tehran',
];

test.each(ZONES.flatMap((zone) => ['day', 'week', 'month'].map((unit) => [unit, zone])))(
  "each %s in %s has DuckDB's records and bounds",
  async (unit, zone) => {
    const rows = await rowsOf({ window: calendar(unit, zone), fields: (a) => ({ n: a.count(), id: a.first('id') }) });
    const periodOf = (ms) => `date_trunc('${unit}', timezone('${zone}', make_timestamptz((${ms})::BIGINT * 1000)))`;
    const expected = await query(
      `SELECT count(*)::INT n, min(id)::INT id FROM requests GROUP BY ${periodOf('t')} ORDER BY id`,
    );
    expect(rows.map(({ n, id }) => ({ n, id }))).toEqual(expected);

    const [{ right }] = await query(
      `SELECT count(*)::INT "right" FROM read_json($1)
       WHERE ${periodOf('windowStart - 1')} < ${periodOf('windowStart')}
         AND ${periodOf('windowStart')} = ${periodOf('windowEnd - 1')}
         AND ${periodOf('windowEnd - 1')} < ${periodOf('windowEnd')}`,
      [join(project({ 'rows.jsonl': jsonl(rows) }), 'rows.jsonl')],
    );
    expect(right).toBe(rows.length);
  },
);

test.each([20, 1000])(
  "windows of %i days have DuckDB's percentiles, distinct users and slowest requests",
  async (days) => {
    const rows = await rowsOf({
      partitionBy: 'route',
      window: tumbling(`${days}d`, { offset: '-5h' }),
      fields: (a) => ({
        slow: a.count((request) => request.ms > 100),
        p5: a.percentile('ms', 5),
        p50: a.percentile('ms', 50),
        p99: a.percentile('ms', 99),
        users: a.approxDistinct('user'),
        top: a.top(5, 'ms'),
      }),
    });
    const expected = await query(
      `SELECT route, ((t + 18000000) // ${days * 864e5} * ${days * 864e5} - 18000000)::DOUBLE windowStart,
       count(*) FILTER (ms > 100)::INT slow, count(DISTINCT "user")::INT users,
       quantile_disc(ms, 0.05) p5, quantile_disc(ms, 0.5) p50, quantile_disc(ms, 0.99) p99,
       (list(id::INT ORDER BY ms DESC, id) FILTER (ms IS NOT NULL))[1:5] top
     FROM requests GROUP BY 1, 2 ORDER BY min(id)`,
    );
    const exactly = ({ route, windowStart, slow, top }) => ({
      route,
      windowStart,
      slow,
      top: top.map((it) => it.id ?? it),
    });
    expect(rows.map(exactly)).toEqual(expected.map(exactly));
    for (const [at, row] of rows.entries()) {
      for (const p of ['p5', 'p50', 'p99']) {
        expect(Math.abs(row[p] - expected[at][p])).toBeLessThanOrEqual(Math.abs(expected[at][p]) / 100);
      }
    }
    const squares = rows.map((row, at) => (row.users / expected[at].users - 1) ** 2);
    expect(Math.sqrt(squares.reduce((a, b) => a + b) / rows.length)).toBeLessThan(0.01);
  },
);
