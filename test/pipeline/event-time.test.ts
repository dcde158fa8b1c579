import { Pipeline } from 'shardline';
import { runTest } from 'shardline/testing';
import { expect, test } from 'vitest';

/** The time that a step sees for a record, or the reason that the record was refused. */
async function timeOf(at: unknown, timeUnit: 'ms' | 's' = 'ms') {
  const pipeline = new Pipeline('times');
  pipeline
    .source('in', { eventTime: 'at', timeUnit })
    .process('time', { init: () => null, onRecord: (_, context) => context.emit(context.time) })
    .sink('out');
  const { outputs, deadLetters } = await runTest(pipeline, { in: [{ at }] });
  return deadLetters[0]?.reason ?? outputs.out[0];
}

const TEN = Date.UTC(2024, 0, 5, 10);

test.each([
  [TEN, 0],
  [BigInt(TEN), 0],
  [` ${TEN} `, 0],
  [new Date(TEN), 0],
  ['2024-01-05T10:00:00Z', 0],
  ['2024-01-05t10:00:00z', 0],
  ['2024-01-05T10:00', 0],
  ['2024-01-05 10:00:00', 0],
  ['2024/1/5 10:00:00 UTC', 0],
  ['2024-01-05T10:00:00.5Z', 500],
  ['2024-01-05 10:00:00,123', 123],
  ['2024-01-05T10:00:00.123999999Z', 123],
  ['2024-01-05T15:30:00+05:30', 0],
  ['2024-01-05 02:00:00 -0800', 0],
  ['2024-01-05 11:00:00+01', 0],
  ['20240105T100000Z', 0],
  ['2024-01-05', -36_000_000],
  ['Fri, 05 Jan 2024 10:00:00 GMT', 0],
  ['2024-01-05 11:00:00 +0100 CET', 0],
  ['2024-01-05T11:00:00+01:00[Europe/Paris]', 0],
  ['Fri Jan 05 2024 11:00:00 GMT+0100 (Central European Standard Time)', 0],
  ['January 5, 2024 10:00 AM', 0],
  ['5 January 2024 12:00 am', -36_000_000],
  ['2024.01.05 10:00:00 PM', 43_200_000],
  ['05/Jan/2024:11:00:00 +0100', 0],
])('the event time %s is read', async (at, offsetMs) => {
  expect(await timeOf(at)).toBe(TEN + offsetMs);
});

test('seconds with a fraction are read exactly', async () => {
  expect(await timeOf(1704448800.001, 's')).toBe(TEN + 1);
  expect(await timeOf('1704448800', 's')).toBe(TEN);
});

test.each(['01/02/2024', '1.2.2024 10:00', '13/02/2024', '01-02-24'])(
  'day and month are not guessed in %s',
  async (at) => {
    expect(await timeOf(at)).toContain('never guessed');
  },
);

test.each([
  '20240105',
  '2023-02-29',
  '2024-13-01',
  '2024-01-05 25:00:00',
  '2024-01-05 10:00:00 EST',
  '',
  'soon',
  null,
  true,
  NaN,
])('%j is refused as an event time', async (at) => {
  expect(await timeOf(at)).toContain('the event time');
});
