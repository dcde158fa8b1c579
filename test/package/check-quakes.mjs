// Usage: node check-quakes.mjs OUTPUT INPUT. Compares what quakes.ts gave with the known facts of the USGS week.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

const DAY_MS = 86_400_000;
const [rows, quakes] = process.argv
  .slice(2)
  .map((path) => readFileSync(path, 'utf8').trim().split('\n').map(JSON.parse));
const sum = (list, field) => list.reduce((total, row) => total + row[field], 0);
const ofNetwork = (net) => rows.filter((row) => row.net === net);

assert.equal(sum(rows, 'quakes'), 1707);
assert.equal(sum(rows, 'strong'), 85);
assert.equal(new Set(rows.map((row) => row.net)).size, 12);
for (const [net, count] of Object.entries({ ci: 386, nc: 370, ak: 297, nn: 260 })) {
  assert.equal(sum(ofNetwork(net), 'quakes'), count);
}
for (const [day, { daySoFar }] of new Map(rows.map((row) => [row.windowStart, row]))) {
  assert.equal(daySoFar, quakes.filter(({ time }) => time >= day && time < day + DAY_MS).length);
}
