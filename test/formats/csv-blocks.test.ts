import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readInputs } from '../../dist/connectors/file/input.js';
import { CsvDecoder } from '../../dist/formats/csv/decoder.js';
import type { Block, ColumnType, Entry, Framer, Piece } from '../../dist/formats/format.js';
import { projectionOf } from '../../dist/formats/projection.js';
import { decodeBlock, FORMATS } from '../../dist/formats/registry.js';
import type { Scanned, ScanRequest } from '../../dist/formats/scan/scanner.js';
import { DEFAULT_RULES } from '../../dist/pipeline/rules.js';
import { SourceReader } from '../../dist/pipeline/source.js';
import { parseJsonl, project, shardline } from '../support/cli.js';
import { bytes, file, graphWith, seenIn } from './reading.js';

// A failure prints its seed. FUZZ_SEED and FUZZ_RUNS search further.
fc.configureGlobal({ seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 200) });

type Types = Record<string, ColumnType>;

const hintsFor = (columns: Types) => ({
  columns,
  namedFields: () => ({ required: Object.keys(columns), all: Object.keys(columns) }),
});
const isBlock = (piece: Piece): piece is Block => 'count' in piece;
const entriesIn = (pieces: Piece[]) => pieces.flatMap((it) => (isBlock(it) ? decodeBlock('csv', it) : (it as Entry)));
const valuesIn = (entries: Entry[]) => entries.map((entry) => ('value' in entry ? entry.value : entry));

function pushed(framer: Framer, content: Buffer, size = content.length): Piece[] {
  const pieces: Piece[] = [];
  for (let at = 0; at < content.length; at += size) pieces.push(...framer.push(content.subarray(at, at + size)));
  return [...pieces, ...framer.end()];
}

const framed = (content: Buffer, types: Types = {}, size?: number, warn?: (message: string) => void) =>
  pushed(FORMATS.csv.frame(1, { warn }, hintsFor(types)), content, size);

function scan(block: Block, request: Partial<ScanRequest> = {}): Scanned {
  const whole = { projection: undefined, mayNeedWhole: false, timeField: undefined };
  return FORMATS.csv.scanner?.({ ...whole, ...request }, block.context)?.scan(block.bytes) as Scanned;
}

/** Undefined for a row that was declined. */
const recordsIn = (scanned: Scanned) =>
  Array.from({ length: scanned.count }, (_, row) =>
    scanned.ends[row] < 0 ? undefined : scanned.projection.unpack(scanned, row * scanned.width),
  );

const quoted = (cell: string) => `"${cell.replaceAll('"', '""')}"`;
const size = fc.oneof(fc.integer({ min: 1, max: 200 }), fc.constant(Infinity));
const delimiter = fc.constantFrom(...',;\t|');
const lineEnd = fc.constantFrom('\n', '\r\n');

test('a well-formed table gives what csv-parse gives, whether its rows are scanned or decoded', () => {
  const unit = fc.constantFrom(...'",;\t|\\ xyz09é😀\u2028', 'a longer piece of text');
  const cell = fc.tuple(
    fc.oneof({ arbitrary: fc.string({ unit }), weight: 20 }, fc.constant('x\r\ny\n')),
    fc.boolean(),
  );
  const rows = fc.array(fc.tuple(cell, cell, cell), { minLength: 1 });
  fc.assert(
    fc.property(rows, delimiter, lineEnd, size, (table, delimiter, end, size) => {
      const print = ([text, quote]: [string, boolean]) =>
        quote || /["\n]/.test(text) || text.includes(delimiter) ? quoted(text) : text;
      const lines = [['a', 'b', 'id', 'c'], ...table.map(([a, b, c]) => [print(a), print(b), 'r', print(c)])];
      const text = lines.map((cells) => cells.join(delimiter) + end).join('');
      const expected = parse(text, { columns: true, delimiter });
      const pieces = framed(Buffer.from(text), {}, size);
      expect(valuesIn(entriesIn(pieces))).toEqual(expected);
      expect(pieces.flatMap((it) => (isBlock(it) ? recordsIn(scan(it)) : valuesIn([it as Entry])))).toEqual(expected);
    }),
  );
});

describe('a file with typed cells, odd cells and noise', () => {
  const TYPES: Types = { n: 'number', ok: 'boolean' };
  const digits = (maxLength: number) => fc.string({ unit: fc.constantFrom(...'0123456789'), minLength: 1, maxLength });
  const number = fc.oneof(
    fc.tuple(fc.constantFrom('', '', '-', '+'), digits(4), fc.constantFrom('', '.', ','), digits(4)),
    fc.tuple(digits(12), fc.constantFrom('', '.', ','), digits(12), fc.constantFrom('', '', 'e5', 'E-07', 'e400', 'e')),
    fc.tuple(fc.constantFrom('', ' 1 ', '-0', '.5', '1.234', '1.234,5', '−1,5', '9007199254740992', '1x', '-')),
  );
  const boolean = fc.constantFrom(
    'true',
    'FALSE',
    'Yes',
    'no',
    '1',
    '0',
    '',
    ' no ',
    'true',
    '0',
    'tru',
    '\x11',
    'no\0',
  );
  const time = fc.constantFrom('2024-02-29T01:02:03.5Z', '2023-02-29 01:02:03', '1700000000000', '20240102', '', 'x');
  const odd = fc.constantFrom<string | number>(
    ...'",; \t\r\n\\\0é\u00a0\u3000',
    0xe9,
    0x80,
    0x81,
    '\n,,\n',
    '\n;"" ;\n',
  );
  const noise = fc.oneof({ arbitrary: fc.constant(''), weight: 12 }, odd);
  const row = fc.tuple(time, number, boolean, fc.constantFrom('', '', 'x'), fc.nat(15), noise, noise, noise);
  const header = fc.constantFrom(['t', 'n', 'ok', 's'], ['t', 'n', 'ok', ''], ['t', 'n', 'ok'], ['', 'n', 'ok', 't']);
  const separator = fc.constantFrom(',', ';', ';', '\t', ', ', '; ');
  const content = fc
    .tuple(header, fc.array(row, { size: 'small' }), separator, lineEnd)
    .map(([names, rows, by, end]) => {
      const lines = rows.map(([t, n, ok, s, quotes, first, middle, last]) => {
        const cells = [t, n.join(''), ok, s].map((cell, place) => ((quotes >> place) & 1 ? quoted(cell) : cell));
        return bytes(first, cells[0], by, middle, cells.slice(1).join(by), last, end);
      });
      return bytes(names.join(by), end, ...lines);
    });

  test('gives the same entries and warnings in blocks as row by row, and one entry for each line of a block', () => {
    fc.assert(
      fc.property(content, size, (content, size) => {
        const [warnings, expectedWarnings]: string[][] = [[], []];
        const warn = (message: string) => expectedWarnings.push(message);
        const expected = pushed(new CsvDecoder({ ...hintsFor(TYPES), origin: 1, warn }, false), content);
        const pieces = framed(content, TYPES, size, (message) => warnings.push(message));
        expect(entriesIn(pieces)).toEqual(expected);
        expect(pieces.reduce((sum, it) => sum + (isBlock(it) ? it.count : 1), 0)).toBe(expected.length);
        expect(warnings.sort()).toEqual(expectedWarnings.sort());
      }),
    );
  });

  test('is never scanned into other fields, values or times than it is decoded into', () => {
    const reader = new SourceReader(graphWith({ eventTime: 't' }).sources[0], DEFAULT_RULES);
    const fields = fc.option(fc.shuffledSubarray(['t', 'n', 'ok', 's', 'column_1', 'column_4']), { freq: 3 });
    let taken = 0;
    fc.assert(
      fc.property(content, fields, (content, fields) => {
        const projection = fields ? projectionOf(fields.map((name) => [name])) : undefined;
        for (const block of framed(content, TYPES).filter(isBlock)) {
          const scanned = scan(block, { projection, timeField: 't' });
          const values = valuesIn(entriesIn([block])) as Record<string, unknown>[];
          expect(scanned.count).toBe(block.count);
          for (const [row, record] of recordsIn(scanned).entries()) {
            if (!record) continue;
            const value = values[row];
            expect(value).not.toHaveProperty('unreadable');
            expect(Object.entries(record)).toEqual(fields?.map((name) => [name, value[name]]) ?? Object.entries(value));
            expect(reader.scannedTime(scanned, row * scanned.width)).toBe(reader.timeIfValid(value));
            taken++;
          }
        }
      }),
    );
    expect(taken).toBeGreaterThan(50);
  });
});

test.each([
  ['quoted cells', 'k,n\n', '"a, ""b""","1.5"\n', { k: 'a, "b"', n: 1.5 }],
  ['tabs and CRLF', 'k\tn\r\n', 'a\t0.30000000000000004\r\n', { k: 'a', n: 0.1 + 0.2 }],
  ['spaces after the commas', 'n, k\n', '2, "a"\n', { n: 2, k: 'a' }],
  ['trailing delimiters', 'k,n,\n', 'a,,,\n', { k: 'a', n: null }],
  ['an index without a name', ',k,n\n', '0,a,1\n', { k: 'a', n: 1, column_1: '0' }],
  ['decimal commas', 'k;n\n', 'é;1,5\n', { k: 'é', n: 1.5 }],
  ['decimal commas only in text', 'k;n\n', '1,5;0.125\n', { k: '1,5', n: 0.125 }],
  ['points that may mark thousands', 'k;n\n', 'a;1.250\n', { k: 'a', n: 1.25 }],
  ['Windows-1252', 'k;n\r\n', bytes('Z', 0xfc, 'rich ', 0x80, ';1,5\r\n'), { k: 'Zürich €', n: 1.5 }],
])('of a file with %s, at most the first row is read on the main thread or declined', (_, header, row, record) => {
  const pieces = framed(bytes(header, ...Array(500).fill(row)), { n: 'number' });
  const scanned = pieces.filter(isBlock).flatMap((block) => recordsIn(scan(block)));
  expect(scanned.length).toBeGreaterThanOrEqual(499);
  expect(scanned).toEqual(Array(scanned.length).fill(record));
});

test('rows of any length come out whole, however many fit in the scanner', () => {
  const lengths = [1, 3000, 1, 70_000, 131_060, 131_069, 131_070, 131_071, 300_000, 1];
  const content = bytes('a,b\n', ...lengths.map((length) => `1,${'x'.repeat(length)}\n`));
  for (const size of [undefined, 10_000]) {
    const values = valuesIn(entriesIn(framed(content, {}, size))) as { b: string }[];
    expect(values.map(({ b }) => b.length)).toEqual(lengths);
  }
});

test("a checkpoint counts a CSV file's entries, not its lines, and resumes after any of them", async () => {
  const path = file('in.csv', 'Title\nk;n\na;1\nb;2\n\n;\n"c\nd";3\ne;4,5\nf;1.234\ng;"\nh;7\r\ni;8');
  const [graph, inputs] = [graphWith({ columns: { n: 'number' } }), [{ source: 0, path }]];
  const epochs = async (options: object) => {
    const all = [];
    for await (const epoch of readInputs(graph, inputs, { chunkBytes: 1000, resumable: true, ...options })) {
      all.push(epoch);
    }
    return all.slice(0, -1);
  };
  const single = await epochs({ maxRecords: 1 });
  const seen = seenIn(single.flatMap(({ chunks }) => chunks));
  expect(seen.map(({ line }) => line)).toEqual([3, 4, 7, 9, 10, 11, 12, 13]);
  expect(single.map(({ cursor }) => cursor.sources[0].taken)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  for (const [done, { cursor }] of single.entries()) {
    const rest = await epochs({ resume: cursor, chunkBytes: 7 + 3 * done });
    expect(seenIn(rest.flatMap(({ chunks }) => chunks))).toEqual(seen.slice(done + 1));
  }
});

test('threads write what the sequential run writes, with and without WebAssembly', async () => {
  const note = (n: number) => (n % 50 === 7 ? '"two\nlines"' : `"row ""${n}"""`);
  const rows = Array.from({ length: 600 }, (_, n) => `${1e12 + 100 * n};u${n % 3};${n % 2},5;${note(n)}\r\n`);
  rows.splice(400, 0, `${1e12};u1;2,5;late\r\n`, `${1e12};u1;1.234;thousands\r\n`, 'soon;u1;1;time\r\n');
  const cwd = project({
    'in.csv': `ts;user;price;note\r\n${rows.join('')}`,
    'p.js': `import { Pipeline, tumbling } from 'shardline';
      const pipeline = new Pipeline('prices');
      pipeline
        .source('in', { columns: { price: 'number' }, eventTime: 'ts' })
        .aggregate('sums', { partitionBy: 'user', window: tumbling('5s'), fields: (a) => ({ sum: a.sum('price') }) })
        .sink('out');
      export default pipeline;`,
  });
  const run = async (name: string, flags: string[], env = {}) => {
    const args = ['run', 'p.js', '--input', 'in.csv', '--dead-letters', name, ...flags];
    const { code, stdout } = await shardline(args, { cwd, env });
    return { code, stdout, letters: parseJsonl(readFileSync(join(cwd, name), 'utf8')) };
  };
  const [sequential, ...others] = await Promise.all([
    run('sequential', ['--sequential']),
    run('threads', ['--parallelism', '3']),
    run('plain', ['--parallelism', '3'], { NODE_OPTIONS: '--jitless' }),
  ]);
  expect(parseJsonl(sequential.stdout).reduce((total: number, { sum }: { sum: number }) => total + sum, 0)).toBe(600);
  expect(sequential.letters).toMatchObject([
    { code: 'late', record: { price: 2.5, note: 'late' }, origin: { line: 410 } },
    { code: 'unreadable', record: `${1e12};u1;1.234;thousands`, origin: { line: 411 } },
    { code: 'time', record: { ts: 'soon' }, origin: { line: 412 } },
  ]);
  expect(others).toEqual([sequential, sequential]);
});
