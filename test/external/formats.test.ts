import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { valuesIn } from '../formats/kinesis-records.js';
import { graphWith, readPath, records, recordsOf } from '../formats/reading.js';

const DATA = '../shared/data';
const jsonIn = (path: string) => JSON.parse(readFileSync(`${DATA}/${path}`, 'utf8'));
const recordsIn = (path: string): Buffer[] =>
  jsonIn(path).Records.map((record: { kinesis: { data: string } }) => Buffer.from(record.kinesis.data, 'base64'));

if (!existsSync(DATA)) console.warn(`Skipped: the tests of other people's sample files need ${DATA}.`);

describe.skipIf(!existsSync(DATA))("other people's samples", () => {
  test("AWS's KPL aggregate gives 100 text records in order, or one dead letter if its checksum is changed", () => {
    const [data] = recordsIn('kinesis-kpl/SampleLambdaEvent.json');
    const pair = ['abcdefghijklmnopqrstuvwxyz', 'zyxwvutsrqponmlkjihgfedcba'];
    expect(valuesIn(data, { format: 'text' })).toEqual(Array(50).fill(pair).flat());
    data[data.length - 1] ^= 1;
    expect(valuesIn(data, { format: 'text' })).toEqual([{ dead: expect.stringContaining('checksum') }]);
  });

  test('a CloudWatch Logs delivery gives its six log events', () => {
    const batches = recordsIn('kinesis-events/stream-cloudwatch-logs.json');
    const events = batches.flatMap((data) => valuesIn(data));
    expect(events).toHaveLength(6);
    for (const event of events)
      expect(event).toMatchObject({ timestamp: expect.any(Number), logGroup: expect.any(String) });
    expect(batches.flatMap((data) => valuesIn(data, { format: 'text' }))).toEqual(
      events.map((event) => event.message.replace(/\n$/, '')),
    );
  });

  test('each file of csv-spectrum gives its JSON', async () => {
    // That one file's JSON does not match its CSV.
    const names = readdirSync(`${DATA}/csv-spectrum/csvs`).filter((name) => name !== 'location_coordinates.csv');
    expect(names).toHaveLength(11);
    for (const name of names) {
      const expected = jsonIn(`csv-spectrum/json/${name.replace('.csv', '.json')}`);
      expect(await records(name, readFileSync(`${DATA}/csv-spectrum/csvs/${name}`)), name).toEqual(expected);
    }
  });

  test('a week of earthquakes is the same as CSV and as JSON Lines', async () => {
    const graph = graphWith({ columns: { time: 'number', mag: 'number', felt: 'number' } });
    const [csv, jsonl] = await Promise.all(
      ['csv', 'jsonl'].map(async (extension) =>
        recordsOf(await readPath(`${DATA}/usgs-earthquakes/earthquakes.${extension}`, graph, { chunkBytes: 1000 }))
          .map(({ id, time, mag, felt, place }) => JSON.stringify([id, time, mag, felt, place]))
          .sort(),
      ),
    );
    expect(csv).toHaveLength(1707);
    expect(csv).toEqual(jsonl);
  });
});
