import { beforeAll, expect, test } from 'vitest';
import type { ApiRequest } from '../../examples/api-metrics/api-metrics.js';
import { requests } from '../../examples/api-metrics/generate.js';
import { runExample } from './support.js';

const HOUR = 3_600_000;
const LATENESS_MS = 60_000;
/** Berlin's midnights. The second day has 23 hours. */
const MIDNIGHTS = ['27T23', '28T23', '29T22', '30T22'].map((hour) => Date.parse(`2026-03-${hour}:00:00Z`));

const sent = [...requests(6000)];
let outputs: Awaited<ReturnType<typeof runExample>>;
beforeAll(async () => {
  outputs = await runExample('api-metrics', { requests: sent });
});

/** Every row in order, with the requests that it covers. */
function expectedRows() {
  const days = MIDNIGHTS.slice(1).map(() => new Map<string, { own: ApiRequest[]; reported: number }>());
  const rows: { route: string; day: number; emitted: string; own: ApiRequest[] }[] = [];
  function report(day: number, emitted: string) {
    for (const [route, window] of days[day]) {
      if (emitted === 'early' && window.reported === window.own.length) continue;
      window.reported = window.own.length;
      rows.push({ route, day, emitted, own: [...window.own] });
    }
    if (emitted === 'onTime') days[day].clear();
  }
  let hour = -Infinity;
  for (const request of sent) {
    const time = Date.parse(request.at);
    const windows = days[MIDNIGHTS.findLastIndex((midnight) => midnight <= time)];
    if (!windows.has(request.route)) windows.set(request.route, { own: [], reported: 0 });
    windows.get(request.route)?.own.push(request);
    if (time - LATENESS_MS < hour + HOUR) continue;
    hour = Math.floor((time - LATENESS_MS) / HOUR) * HOUR;
    for (const day of days.keys()) report(day, MIDNIGHTS[day + 1] <= hour ? 'onTime' : 'early');
  }
  report(days.length - 1, 'onTime');
  return rows;
}

test('api-metrics gives each route its figures every hour and at each midnight in Berlin', () => {
  const expected = expectedRows();
  expect(outputs.routes).toMatchObject(
    expected.map(({ route, day, emitted, own }) => ({
      route,
      windowStart: MIDNIGHTS[day],
      windowEnd: MIDNIGHTS[day + 1],
      emitted,
      requests: own.length,
      errors: own.filter(({ status }) => status >= 500).length,
      // No route has so many users that the count is an estimate.
      users: new Set(own.flatMap(({ user }) => user?.id ?? [])).size,
    })),
  );
  const errors = expected.map(({ own }, at) => {
    const exact = own.map(({ ms }) => ms).sort((a, b) => a - b)[Math.ceil((95 * own.length) / 100) - 1];
    return Math.abs((outputs.routes[at] as { p95: number }).p95 / exact - 1);
  });
  expect(Math.max(...errors)).toBeLessThan(0.01);
});

test('api-metrics ranks the ten busiest routes of each day', () => {
  const whole = expectedRows().filter(({ emitted }) => emitted === 'onTime');
  const expected = MIDNIGHTS.slice(0, -1).map((midnight, day) => ({
    dayStart: new Date(midnight).toISOString(),
    routes: whole
      .filter((row) => row.day === day)
      .map(({ route, own }) => ({ route, requests: own.length }))
      .sort((a, b) => b.requests - a.requests)
      .slice(0, 10),
  }));
  expect(whole).toHaveLength(3 * 15);
  expect(outputs.busiest).toEqual(expected);
});
