import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { calendar } from 'shardline';
import { expect, test } from 'vitest';
import { jsonl, parseJsonl, project, shardline } from '../support/cli.js';
import { at, timed } from './harness.js';

const counted = (window) => (s) => s.aggregate('w', { window, fields: (a) => ({ n: a.count() }) });

test.each([
  ['day', 'Asia/Singapore', '2026-01-01T00:00+08:00', '2026-01-02T00:00+08:00'],
  ['day', 'Europe/Berlin', '2026-03-29T00:00+01:00', '2026-03-30T00:00+02:00'],
  ['day', 'Europe/Berlin', '2026-10-25T00:00+02:00', '2026-10-26T00:00+01:00'],
  ['day', 'Europe/Berlin', '9999-07-01T00:00+02:00', '9999-07-02T00:00+02:00'],
  ['day', 'Australia/Lord_Howe', '2026-10-04T00:00+10:30', '2026-10-05T00:00+11:00'],
  // Midnight was skipped, came twice, and was followed by the day after next.
  ['day', 'America/Sao_Paulo', '2018-11-04T01:00-02:00', '2018-11-05T00:00-02:00'],
  ['day', 'America/Havana', '2023-11-05T00:00-04:00', '2023-11-06T00:00-05:00'],
  ['day', 'Pacific/Apia', '2011-12-29T00:00-10:00', '2011-12-31T00:00+14:00'],
  ['day', 'Pacific/Apia', '2011-12-31T00:00+14:00', '2012-01-01T00:00+14:00'],
  // The rules of Node 20 have -08:00 here.
  ['day', 'America/Vancouver', '2026-12-26T00:00-07:00', '2026-12-27T00:00-07:00'],
  ['day', 'Africa/Monrovia', '1969-12-31T00:44:30Z', '1970-01-01T00:44:30Z'],
  ['week', 'UTC', '1969-12-29T00:00Z', '1970-01-05T00:00Z'],
  ['week', 'Pacific/Kiritimati', '2026-01-05T00:00+14:00', '2026-01-12T00:00+14:00'],
  ['week', 'US/Eastern', '2026-03-02T00:00-05:00', '2026-03-09T00:00-04:00'],
  ['month', 'Asia/Kathmandu', '2024-02-01T00:00+05:45', '2024-03-01T00:00+05:45'],
  ['month', 'UTC', '0001-12-01T00:00Z', '0002-01-01T00:00Z'],
])('a %s in %s runs from %s to %s', async (unit, zone, from, to) => {
  const [start, end] = [Date.parse(from), Date.parse(to)];
  const { out, dead } = await timed(
    at(start - 0.5, start, end - 0.5, start, end, end - 1),
    counted(calendar(unit, zone)),
  );
  expect(out).toMatchObject([
    { windowEnd: start, n: 1 },
    { windowStart: start, windowEnd: end, n: 3 },
    { windowStart: end, n: 1 },
  ]);
  expect(dead).toMatchObject([{ code: 'late', record: { t: end - 1 } }]);
});

test('the first and last times have months', async () => {
  const { out } = await timed(at(-8.64e15, 8.64e15), counted(calendar('month', 'UTC')));
  // They are 20 April and 13 September.
  expect(out).toEqual([
    { windowStart: -8.64e15 - 19 * 864e5, windowEnd: -8.64e15 + 11 * 864e5, n: 1 },
    { windowStart: 8.64e15 - 12 * 864e5, windowEnd: 8.64e15 + 18 * 864e5, n: 1 },
  ]);
});

test.each([
  ['year', 'UTC', `is 'day', 'week' or 'month', not "year"`],
  ['day', undefined, 'needs a time zone'],
  ['day', 'new york', "Did you mean 'America/New_York'?"],
  ['day', '+08:00', "use tumbling('1d', { offset })"],
  ['day', 'constructor', 'There is no time zone "constructor"'],
])('calendar(%j, %j) is refused', (unit, zone, problem) => {
  expect(() => calendar(unit, zone)).toThrow(problem);
});

test('the docs name the release of the rules', () => {
  const { release } = JSON.parse(readFileSync('dist/pipeline/zones.json', 'utf8'));
  expect(readFileSync('docs/windows.md', 'utf8')).toContain(`release ${release},`);
});

test('the Lambda asset has the rules of its zone', async () => {
  const cwd = project({
    'in.jsonl': jsonl(['01:00', '23:00'].map((time) => ({ at: `2026-05-01T${time}+08:00`, k: 1 }))),
    'p.js': `import { calendar, Pipeline } from 'shardline';
const pipeline = new Pipeline('days');
const options = { partitionBy: 'k', window: calendar('day', 'Singapore'), early: '1h', fields: (a) => ({ n: a.count() }) };
pipeline.source('in', { eventTime: 'at' }).aggregate('w', options).sink('out');
export default pipeline;`,
  });
  const { code, stderr } = await shardline(['emulate', 'p.js', '--input', 'in.jsonl', '--output', 'out.jsonl'], {
    cwd,
  });
  expect(code, stderr).toBe(0);
  const day = { k: 1, windowStart: Date.UTC(2026, 3, 30, 16), windowEnd: Date.UTC(2026, 4, 1, 16) };
  expect(parseJsonl(readFileSync(join(cwd, 'out.jsonl'), 'utf8'))).toEqual([
    { ...day, emitted: 'early', n: 1 },
    { ...day, emitted: 'early', n: 2 },
    { ...day, emitted: 'onTime', n: 2 },
  ]);
});
