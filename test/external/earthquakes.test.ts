import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { emulated } from '../operations/emulated.js';
import { jsonl, parseJsonl, shardline, until } from '../support/cli.js';

const DATA = resolve('../shared/data/usgs-earthquakes');
const HOUR_MS = 3_600_000;

const PIPELINE = `
import { Pipeline, tumbling } from 'shardline';
const pipeline = new Pipeline('quakes');
pipeline
  .source('events', { eventTime: 'time' })
  .aggregate('hours', { partitionBy: 'net', window: tumbling('1h'), fields: (a) => ({ ids: a.collect('id') }) })
  .sink('rows');
export default pipeline;`;

/** An idle tick would move the clock on by the wall time, and so close windows that no event has closed. */
const CONFIG = `
pipeline:
  parallelism: 2
  runner_idle_time: -1
  segments:
    - steps_config:
        events: { parallelism: 2 }
`;

type Quake = { id: string; net: string; time: number };
type Row = { net: string; windowStart: number; windowEnd: number; ids: string[] };

function hourlyWindows(quakes: Quake[]): Row[] {
  const rows = new Map<string, Row>();
  for (const { id, net, time } of quakes) {
    const windowStart = time - (time % HOUR_MS);
    const row = rows.get(`${net} ${windowStart}`) ?? { net, windowStart, windowEnd: windowStart + HOUR_MS, ids: [] };
    row.ids.push(id);
    rows.set(`${net} ${windowStart}`, row);
  }
  return [...rows.values()];
}

/** Windows that close together come out by their first records, and two shards do not say which of those came first. */
const sorted = (rows: Row[]) => rows.toSorted((a, b) => a.windowStart - b.windowStart || a.net.localeCompare(b.net));

if (!existsSync(DATA)) console.warn(`Skipped: the test of a real week of earthquakes needs ${DATA}.`);

test.skipIf(!existsSync(DATA))(
  'a real week gives the same hourly windows on threads and through two shards',
  async () => {
    const quakes: Quake[] = parseJsonl(readFileSync(`${DATA}/earthquakes.jsonl`, 'utf8')).sort(
      (a, b) => a.time - b.time,
    );
    expect(quakes).toHaveLength(1707);
    const expected = hourlyWindows(quakes);
    const live = await emulated({ 'p.ts': PIPELINE, 'p.yaml': CONFIG, 'week.jsonl': jsonl(quakes) });

    const run = await shardline(['run', 'p.ts', '--input', 'week.jsonl', '--parallelism', '2'], { cwd: live.cwd });
    expect(run.code, run.stderr).toBe(0);
    expect(parseJsonl(run.stdout)).toEqual(expected);

    // A stream has no end, so the last windows stay open until every shard has shown a later time.
    const time = quakes[quakes.length - 1].time + HOUR_MS;
    const later = [...new Set(quakes.map(({ net }) => net))].map((net) => ({ id: 'later', net, time }));
    await live.ok(['put', 'p.ts', 'week.jsonl', '--partition-by', 'net']);
    await live.ok(['put', 'p.ts', '--partition-by', 'net'], jsonl(later));

    const deadLetters = async () => (await live.ok(['tail', 'quakes', '--dead-letters', '--no-follow'])).stdout;
    const status = await until(async () => {
      const now = JSON.parse((await live.ok(['status', 'quakes', '--format', 'json'])).stdout);
      expect(await deadLetters()).toBe('');
      return now.nextOutput.rows >= expected.length && now;
    });
    expect(status.shards.map(({ records }) => records > 0)).toEqual([true, true]);
    expect(status.nextOutput.rows).toBe(expected.length);
    const { stdout } = await live.ok(['tail', 'quakes', '--limit', String(expected.length)]);
    expect(sorted(parseJsonl(stdout))).toEqual(sorted(expected));
  },
);
