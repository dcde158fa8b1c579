import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { type Input, type InputCursor, type ReadOptions, readInputs } from '../../dist/connectors/file/input.js';
import { parseJsonl, project, shardline } from '../support/cli.js';
import { aggregate, valuesIn } from './kinesis-records.js';
import { bytes, file, graphWith, read, readPath, records, recordsOf, seenIn } from './reading.js';

const FIREHOSE = '{"id":1,"msg":"a"}{"id":2,"msg":"b}{c"}{"id":3}';
const RECORDS = [{ id: 1, msg: 'a' }, { id: 2, msg: 'b}{c' }, { id: 3 }];
const INDENTED = RECORDS.map((it) => JSON.stringify(it, null, 2)).join('');
const MIB = 2 ** 20;

describe('JSON values back to back in a file', () => {
  test.each([
    ['no line end', 'in', FIREHOSE],
    ['CRLF', 'in.json', `${FIREHOSE}\r\n`],
    ['spaces', 'in.jsonl', ` ${RECORDS.map((it) => JSON.stringify(it)).join(' \t')} \n`],
    ['gzip', 'in.gz', gzipSync(FIREHOSE)],
    ['indentation', 'in.json', INDENTED],
  ])('are separate records, with %s', async (_, name, content) => {
    expect(await records(name, content)).toEqual(RECORDS);
  });

  test('have the line where they start', async () => {
    const linesOf = async (content: string) => (await read('in', content)).map((it) => it.line);
    expect(await linesOf(`1\n${FIREHOSE}\n\n[2] {}[3]\n4`)).toEqual([1, 2, 2, 2, 4, 4, 4, 5]);
    expect(await linesOf(INDENTED)).toEqual([1, 4, 7]);
  });

  test.each(['{"id":2,oops}', '{"id":2,"msg":"open}', '{"id":[{"n":2}', '{"id":2}}', '{"id":"cut{"id":2}'])(
    'lose only the broken %s',
    async (broken) => {
      const texts = ['{"id":1}', broken, '{"id":3}', '{"id":4}'];
      expect((await read('in', `${texts.join('')}\n5`)).map((it) => it.json)).toEqual([...texts, '5']);
    },
  );

  test.each([
    '200 512',
    '"a" "b"',
    '404 not found',
    '[1] [INFO] up',
    '{"a":1} ok',
    '{"a":1},"b":2}',
    '{"a":[{"b":1},{"b":2}',
    '1,2',
  ])('are not picked out of %s', async (line) => {
    expect(await read('in', `${line}\n`)).toEqual([{ line: 1, json: line }]);
  });

  test('lose only the one that is not UTF-8, or that gzip cuts short', async () => {
    const invalid = bytes('{"a":1}{"a":"', 0xe9, '"}{"a":3}\n');
    expect(await records('in', invalid)).toEqual([{ a: 1 }, 'line 1: {"a":"\\xE9"}', { a: 3 }]);
    const cut = gzipSync(FIREHOSE, { level: 0 }).subarray(0, -10);
    expect(await records('in.gz', cut)).toEqual([RECORDS[0], RECORDS[1], 'line 1: {"id":']);
  });

  test('are streamed from a line that is over the limit on a record', async () => {
    const path = file('in', `{"pad":"${'x'.repeat(990)}"}`.repeat(34_000));
    const counts: number[] = [];
    for await (const { chunks } of readInputs(graphWith({}), [{ source: 0, path }], { chunkBytes: 100_000 })) {
      counts.push(seenIn(chunks).filter((it) => it.json?.length === 1000).length);
    }
    expect(counts.reduce((a, b) => a + b)).toBe(34_000);
    expect(Math.max(...counts)).toBeLessThanOrEqual(101);
  });

  test('lose only the one that is over the limit', async () => {
    const path = file('in', `{"a":1}{"a":"${'x'.repeat(33 * MIB)}"}{"a":3}\n4`);
    expect(recordsOf(await readPath(path, graphWith({})))).toEqual([
      { a: 1 },
      `line 1: {"a":"${'x'.repeat(1018)}`,
      { a: 3 },
      4,
    ]);
  });
});

describe('a place inside such a line', () => {
  const timed = { eventTime: 't' };
  async function epochsOf(inputs: Input[], options: ReadOptions) {
    const epochs: { times: number[]; cursor: InputCursor }[] = [];
    const graph = graphWith(...inputs.map(() => timed));
    for await (const { chunks, cursor } of readInputs(graph, inputs, { resumable: true, ...options })) {
      const times = recordsOf(seenIn(chunks).filter((it) => it.json)).map((it) => it.t);
      epochs.push({ times, cursor: JSON.parse(JSON.stringify(cursor)) });
    }
    return epochs;
  }
  const timesOf = (epochs: { times: number[] }[]) => epochs.flatMap((epoch) => epoch.times);
  const contents = ['{"t":1}\n{"t":3}{"t":5}{"t":7}\n{"t":8}{"t":9}', '{"t":2}{"t":4} {"t":6}\n'];

  test.each([
    [1, [1, 3, 5, 7, 8, 9]],
    [2, [1, 2, 3, 4, 5, 6, 7, 8, 9]],
  ])('is resumed from, in time order, with %i sources and any size of block', async (sources, expected) => {
    const inputs = contents.slice(0, sources).map((content, source) => ({ source, path: file('in', content) }));
    for (const [before, after] of [
      [3, 4096],
      [4096, 3],
      [20, 20],
    ]) {
      const epochs = await epochsOf(inputs, { chunkBytes: before, maxRecords: 1 });
      for (const [place, { cursor }] of epochs.entries()) {
        const rest = await epochsOf(inputs, { chunkBytes: after, resume: cursor });
        expect(timesOf([...epochs.slice(0, place + 1), ...rest])).toEqual(expected);
      }
    }
  });

  test('is not meant by a cursor without parts, which counts whole lines', async () => {
    const path = file('in', contents[0]);
    const resume = {
      version: 1,
      files: [{ source: 0, path, size: contents[0].length }],
      sources: [{ finished: [], read: { bytes: 0, crc: 0 }, taken: 2, ended: false }],
    };
    for (const chunkBytes of [3, 4096]) {
      expect(timesOf(await epochsOf([{ source: 0, path }], { chunkBytes, resume }))).toEqual([8, 9]);
    }
  });
});

describe('JSON values back to back in a Kinesis record', () => {
  const batch = (message: string) =>
    JSON.stringify({ messageType: 'DATA_MESSAGE', logEvents: [{ id: '1', timestamp: 1, message }] });

  test.each([
    ['alone', FIREHOSE],
    ['on one of its lines', FIREHOSE.replace('}{', '}\n{')],
    ['indented', INDENTED],
    ['in gzip', gzipSync(FIREHOSE)],
    ['in a KPL aggregate', aggregate(FIREHOSE)],
    ['in a log event', gzipSync(batch(FIREHOSE))],
    ['as batches of log events', gzipSync(RECORDS.map((it) => batch(JSON.stringify(it))).join(''))],
  ])('are separate records, %s', (_, data) => {
    expect(valuesIn(data, { format: 'jsonl' })).toEqual(RECORDS);
  });

  test('count towards its limit on lines', () => {
    expect(valuesIn(gzipSync('{}'.repeat(500_001)))).toEqual([{ dead: expect.stringContaining('500000 lines') }]);
  });
});

test.each([
  ['run', '--sequential'],
  ['run', '--parallelism', '2'],
  ['emulate', '--port', '0'],
])('%s %s gives each record of a shared line its own result or dead letter', async (command, ...flags) => {
  const cwd = project({
    'p.js': `import { Pipeline } from 'shardline';
      const pipeline = new Pipeline('ids');
      pipeline.source('in').map('id', (r) => ({ id: r.id, size: r.msg.length })).sink('out');
      export default pipeline;`,
    'in.jsonl': `{"id":0,"x":0}\n${FIREHOSE}{"id":}{"id":4,"x":4}\n{"id":5,"msg":""}{"id":6,"msg":"six"}`,
  });
  const args = [command, 'p.js', '--input', 'in.jsonl', '--dead-letters', 'dead.jsonl', ...flags];
  const { code, stdout } = await shardline(args, { cwd });
  expect(code).toBe(3);
  expect(stdout).toBe('{"id":1,"size":1}\n{"id":2,"size":4}\n{"id":5,"size":0}\n{"id":6,"size":3}\n');
  const letters = parseJsonl(readFileSync(join(cwd, 'dead.jsonl'), 'utf8'));
  expect(letters.map(({ record, origin }) => [origin.line, record])).toEqual([
    [1, { id: 0, x: 0 }],
    [2, { id: 3 }],
    [2, '{"id":}'],
    [2, { id: 4, x: 4 }],
  ]);
});
