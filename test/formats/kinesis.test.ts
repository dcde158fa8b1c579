import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { aggregate, unpack, valuesIn } from './kinesis-records.js';
import { bytes, type Options } from './reading.js';

const dead = (reason: string) => ({ dead: expect.stringContaining(reason) });

describe('a Kinesis record', () => {
  test('may be plain, gzip, or KPL holding gzip; truncated gzip is one dead letter', () => {
    const truncated = gzipSync('{"n":5}').subarray(0, -5);
    const batch = ['{"n":1}', gzipSync('{"n":2}'), aggregate(gzipSync('{"n":3}'), gzipSync('{"n":4}')), truncated];
    expect(batch.flatMap((data) => valuesIn(data))).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }, { n: 4 }, dead('gzip')]);
    expect(unpack(truncated)).toMatchObject([{ text: truncated.toString('base64'), origin: 'shard:1', arrivalMs: 5 }]);
  });

  test('may be gzip around KPL, and one bad part costs only itself', () => {
    expect(valuesIn(gzipSync(aggregate('1', bytes(0x1f, 0x8b, 9), '3')))).toEqual([1, dead('gzip'), 3]);
  });

  test('is refused whole when its KPL checksum is wrong', () => {
    const data = aggregate('1', '2');
    data[data.length - 1] ^= 1;
    expect(valuesIn(data)).toEqual([dead('checksum')]);
  });

  test('holds one JSON value, however it is indented, or lines', () => {
    expect(valuesIn('{\n  "a": [\n1]\n}\n')).toEqual([{ a: [1] }]);
    expect(valuesIn(JSON.stringify({ a: ['x', 1] }, null, 2))).toEqual([{ a: ['x', 1] }]);
    expect(valuesIn('[\r\n1\r\n]')).toEqual([[1]]);
    expect(valuesIn('\ufeff[1]\r\n\n[2]')).toEqual([[1], [2]]);
    expect(valuesIn('a\r\n\nb\n', { format: 'text' })).toEqual(['a', '', 'b']);
    expect(valuesIn(bytes('1\n"', 0xff, '"\n3'))).toEqual([1, dead('not valid UTF-8'), 3]);
  });

  test("holds CSV under its own header, or in the order of the source's columns", () => {
    const options: Options = { format: 'csv', columns: { id: 'string', n: 'number' } };
    expect(valuesIn('n,id\n1,a\n', options)).toEqual([{ id: 'a', n: 1 }]);
    expect(valuesIn('a,1\n"b,c",2', options)).toEqual([
      { id: 'a', n: 1 },
      { id: 'b,c', n: 2 },
    ]);
    expect(valuesIn('a,1,extra', options)).toEqual([dead('3 cells')]);
    expect(valuesIn('a,1', { format: 'csv' })).toEqual([dead('no header')]);
  });
});

describe('a batch from CloudWatch Logs', () => {
  const event = { id: '7', timestamp: 1000, message: '{"n":1}\n' };
  const place = { logGroup: '/app', logStream: 'one' };
  const batch = (messageType: string) => gzipSync(JSON.stringify({ messageType, ...place, logEvents: [event] }));

  test('gives its events, or their messages when the source has a format', () => {
    expect(valuesIn(batch('DATA_MESSAGE'))).toEqual([{ ...event, ...place }]);
    expect(valuesIn(batch('DATA_MESSAGE'), { format: 'jsonl' })).toEqual([{ n: 1 }]);
    expect(valuesIn(batch('DATA_MESSAGE'), { format: 'text' })).toEqual(['{"n":1}']);
  });

  test('gives nothing for a control message', () => {
    expect(valuesIn(batch('CONTROL_MESSAGE'))).toEqual([]);
  });
});

describe('the limits on a Kinesis record', () => {
  const mib = gzipSync(Buffer.alloc(2 ** 20, 'x'));
  const bomb = (mibs: number) => Buffer.concat(Array(mibs).fill(mib));

  test('refuse one that unpacks to a gigabyte', () => {
    expect(valuesIn(bomb(1000))).toEqual([dead('64 MiB')]);
  });

  test('are shared by the parts of an aggregate', () => {
    const entries = unpack(aggregate(bomb(25), bomb(25), bomb(25)), { format: 'text' });
    expect(entries.map((it) => 'value' in it)).toEqual([true, true, false]);
  });

  test('refuse too many lines, and too many layers', () => {
    expect(valuesIn(gzipSync('1\n'.repeat(600_000)))).toEqual([dead('500000 lines')]);
    const packed = (times: number): Buffer => (times === 0 ? Buffer.from('1') : gzipSync(packed(times - 1)));
    expect(valuesIn(packed(4))).toEqual([1]);
    expect(valuesIn(packed(5))).toEqual([dead('4 times')]);
  });
});
