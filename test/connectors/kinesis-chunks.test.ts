import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { chunksOf } from '../../dist/connectors/kinesis/chunks.js';
import { entriesOfRecord } from '../../dist/pipeline/kinesis-record.js';
import { entriesOf } from '../../dist/pipeline/source.js';
import { Random } from '../../examples/random.js';
import { aggregate } from '../formats/kinesis-records.js';
import { graphWith } from '../formats/reading.js';

const PLAIN = ['{"a":1}', '{"b":"é","c":[{}]}'];
const ODD = [
  ...['', ' ', '{}', '7', '[{"a":1},{"a":2}]', '{"a":1}{"a":2}', '{"a":1} x', '{"a":{"b":1}', '{"a":', '}', '{"a":"'],
  ...['\ufeff{"a":1}', '{"a":1}\r', '{"a":"\0"}', '{"messageType":"DATA_MESSAGE","logEvents":[{"message":"m"}]}'],
];

function dataOf(random: Random, wrappers = 0): Buffer {
  const part = () => dataOf(random, wrappers + 1);
  const line = () => random.pick(random.chance(0.8) ? PLAIN : ODD);
  const lines = () => Array.from({ length: random.int(1, 3) }, line).join(random.pick(['\n', '\n', '\r\n', '']));
  const kind = random.int(wrappers < 2 ? 0 : 2, 5);
  const data =
    kind === 0
      ? gzipSync(part())
      : kind === 1
        ? aggregate(part(), part())
        : Buffer.from(lines() + random.pick(['', '\n', '\n\n']));
  if (data.length > 0 && random.chance(0.05)) data[random.int(0, data.length - 1)] = random.int(0, 255);
  return data.length > 0 ? data : part();
}

test('a batch that is read as a block of lines gives what its records give one by one', () => {
  const graph = graphWith({});
  let blocks = 0;
  for (let seed = 1; seed <= 1500; seed++) {
    const random = new Random(seed);
    const records = Array.from({ length: 4 }, (_, at) => ({
      sequence: String(at),
      origin: `shard:${at}`,
      base64: dataOf(random).toString('base64'),
      arrivalMs: at,
    }));
    const chunks = chunksOf({ shard: 'shard', records }, graph, 0);
    blocks += chunks.filter(({ kind }) => kind === 'lines').length;
    expect(chunks.flatMap(entriesOf), `seed ${seed}`).toEqual(
      records.flatMap(({ base64, origin, arrivalMs }) =>
        entriesOfRecord(graph.sources[0], Buffer.from(base64, 'base64'), origin, arrivalMs, graph),
      ),
    );
  }
  expect(blocks).toBeGreaterThan(1000);
});
