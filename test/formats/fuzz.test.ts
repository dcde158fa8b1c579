import { isUtf8 } from 'node:buffer';
import { gzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UsageError } from '../../dist/base/errors.js';
import { CsvDecoder } from '../../dist/formats/csv/decoder.js';
import { CsvEncoder } from '../../dist/formats/csv/encoder.js';
import { csvFramer } from '../../dist/formats/csv/framer.js';
import { decodingText } from '../../dist/formats/encoding.js';
import type { Framer, Piece } from '../../dist/formats/format.js';
import { jsonFramer } from '../../dist/formats/json/framer.js';
import { LineFramer } from '../../dist/formats/lines.js';
import type { Chunk } from '../../dist/pipeline/input.js';
import { hintsOf } from '../../dist/pipeline/named-fields.js';
import { aggregate, unpack, valuesIn } from './kinesis-records.js';
import { bytes, file, graphWith, type Options, readPath, recordsOf, type Seen, seenIn } from './reading.js';

// A failure prints its seed. FUZZ_SEED and FUZZ_RUNS search further.
fc.configureGlobal({ seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 300) });

const csv = (options: Options) => (unicode: boolean) =>
  csvFramer(new CsvDecoder({ ...hintsOf(graphWith(options).sources[0]), origin: 1 }, unicode));
const DECODERS = {
  lines: () => new LineFramer(1),
  json: () => jsonFramer(1, true),
  jsonl: () => jsonFramer(1, false),
  csv: csv({}),
  'typed csv': csv({ columns: { a: 'number' } }),
};

/** Pushes blocks of the given sizes in turn, and spoils each block afterwards as a reused buffer would be. */
function decode(make: (unicode: boolean) => Framer, content: Buffer, sizes = [content.length]): Seen[] {
  const decoder = decodingText(make);
  const seen: Seen[] = [];
  const chunkOf = chunkIn(make === DECODERS.lines ? 'text' : 'jsonl');
  for (let at = 0, turn = 0; at < content.length; turn++) {
    const block = Buffer.from(content.subarray(at, at + sizes[turn % sizes.length]));
    seen.push(...seenIn(decoder.push(block).map(chunkOf)));
    at += block.fill(0).length;
  }
  return [...seen, ...seenIn(decoder.end().map(chunkOf))];
}

const chunkIn =
  (format: 'text' | 'jsonl') =>
  (piece: Piece): Chunk =>
    'count' in piece
      ? { kind: 'lines', source: 0, format: piece.context ? 'csv' : format, ...piece }
      : { kind: 'entries', source: 0, entries: ['part' in piece ? piece.part : piece] };

const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 4 });
const token = fc.constantFrom(...'""",,;\t\n\n\r  \\[]{}:a1.é😀', 0, 0xe9, 0xd8, 0xff, 'a,b\n', '\r\n');
const noise = fc
  .tuple(
    fc.constantFrom('', '', '[', 'a,b\n', 'a, b\n', 'a;b\r', '\ufeff', bytes(0xff, 0xfe)),
    fc.array(token, { size: 'medium' }),
  )
  .map(([start, tokens]) => bytes(start, ...tokens));
const cell = fc.string({ unit: fc.constantFrom(...'",;\t\r\n xé😀\u2028'), maxLength: 6 });

test.each(Object.entries(DECODERS))('the %s decoder gives the same for noise however it is cut', (_, make) => {
  const outcome = (content: Buffer, cuts?: number[]) => {
    try {
      return decode(make, content, cuts);
    } catch (error) {
      if (error instanceof UsageError) return error.message;
      throw error;
    }
  };
  fc.assert(
    fc.property(noise, sizes, (content, cuts) => {
      const whole = outcome(content);
      expect(outcome(content, cuts)).toEqual(whole);
      expect(JSON.stringify(whole)).not.toContain('\ufffd');
    }),
  );
});

test('every line of noise comes out once, under its number, and is refused only if it is not UTF-8', () => {
  fc.assert(
    fc.property(fc.array(token, { size: 'medium' }), sizes, (tokens, cuts) => {
      const content = bytes('first\n', ...tokens, '\n');
      const lines = content.toString('latin1').split('\n').slice(0, -1);
      const expected = lines.map((line, at) => {
        const raw = Buffer.from(line.replace(/\r$/, ''), 'latin1');
        return isUtf8(raw) ? { line: at + 1, value: raw.toString() } : { line: at + 1, unreadable: expect.any(String) };
      });
      expect(decode(DECODERS.lines, content, cuts)).toMatchObject(expected);
    }),
  );
});

test('any JSON array comes out as its elements, in UTF-8 and both kinds of UTF-16', () => {
  const values = fc.array(fc.oneof(fc.jsonValue({ maxDepth: 3 }), cell));
  fc.assert(
    fc.property(values, fc.nat(2), fc.nat(2), sizes, (elements, indent, encoding, cuts) => {
      const text = JSON.stringify(elements, null, indent);
      const content = Buffer.from(`\ufeff${text}`, encoding === 0 ? 'utf8' : 'utf16le');
      const seen = decode(DECODERS.json, encoding === 2 ? content.swap16() : content, cuts);
      expect(recordsOf(seen)).toEqual(JSON.parse(text));
    }),
  );
});

test('JSON values in a row come out one by one, whatever white space is between them', () => {
  const text = fc.string({ unit: fc.constantFrom(...'}{][" \\:k'), maxLength: 6 });
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.dictionary(text, text), fc.array(text));
  const gap = fc.constantFrom('', '', ' ', '\t ', '\r', '\n', '\r\n');
  fc.assert(
    fc.property(fc.array(fc.tuple(value, gap)), sizes, (values, cuts) => {
      const texts = values.map(([it]) => JSON.stringify(it));
      const isObject = (at: number) => /^[[{]/.test(texts[at] ?? '{');
      // Only objects and arrays may share a line.
      const content = texts.map((it, at) => it + (isObject(at) && isObject(at + 1) ? values[at][1] : '\n')).join('');
      for (const blocks of [cuts, undefined]) {
        expect(recordsOf(decode(DECODERS.jsonl, Buffer.from(content), blocks))).toEqual(
          texts.map((it) => JSON.parse(it)),
        );
      }
    }),
  );
});

test('broken JSON in a row gives the same however it is cut, loses no byte, and spares the objects after it', () => {
  const scrap = fc.constantFrom(...'{}[]",: \r\\1x', '{"k":1}', '}{"k', '"s"', '[2]', 'true');
  fc.assert(
    fc.property(fc.array(scrap, { size: 'medium' }), sizes, (scraps, cuts) => {
      const line = `${scraps.join('')}{"a":1}{"b":2}`;
      for (const text of [scraps.join(''), line]) {
        const content = Buffer.from(`0\n${text}\n`);
        expect(decode(DECODERS.jsonl, content, cuts)).toEqual(decode(DECODERS.jsonl, content));
      }
      const texts = decode(DECODERS.jsonl, Buffer.from(`0\n${line}`), cuts).map((it) => it.json);
      expect(texts.join('')).toBe(`0${line}`);
      expect(texts.at(-1)).toBe('{"b":2}');
    }),
  );
});

test('any table survives being written as CSV, read by csv-parse alone or by us', () => {
  const rows = fc.array(fc.record({ id: fc.constant('r'), a: cell, b: cell }, { noNullPrototype: true }), {
    minLength: 1,
  });
  fc.assert(
    fc.property(rows, fc.constantFrom(',', '\t'), sizes, (table, delimiter, cuts) => {
      const encoder = new CsvEncoder(delimiter, expect.fail);
      const text = table.map((row) => encoder.encode(row)).join('');
      expect(parse(text, { columns: true, delimiter })).toEqual(table);
      expect(recordsOf(decode(DECODERS.csv, Buffer.from(text), cuts))).toEqual(table);
    }),
  );
});

test('rows with noise in them never take a good unquoted row that follows the last quote', () => {
  fc.assert(
    fc.property(fc.array(token), (tokens) => {
      const before = bytes('a,b\n', ...tokens, '\n');
      const line = before.toString('latin1').split(/\r\n|\r|\n/).length;
      expect(decode(DECODERS.csv, bytes(before, 'x,y\n')).at(-1)).toEqual({ line, value: { a: 'x', b: 'y' } });
    }),
  );
});

test('a gzip file cut anywhere gives the lines before the cut, then one dead letter', async () => {
  const numbers = Array.from({ length: 300 }, (_, n) => n * 7919);
  const packed = gzipSync(numbers.map((n) => `${n}\n`).join(''));
  await fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 2, max: packed.length - 1 }),
      fc.integer({ min: 50, max: 999 }),
      async (cut, chunkBytes) => {
        const seen = await readPath(file('in.gz', packed.subarray(0, cut)), graphWith({}), { chunkBytes });
        expect(seen.pop()?.unreadable).toContain('cut short');
        expect(recordsOf(seen)).toEqual(numbers.slice(0, seen.length));
      },
    ),
    { numRuns: 40 },
  );
});

test('a packed Kinesis record with a byte changed gives its own records or a dead letter, never others', () => {
  const forms = [gzipSync('1\n2'), aggregate('1', gzipSync('2')), gzipSync(aggregate('1', '2'))];
  fc.assert(
    fc.property(fc.constantFrom(...forms), fc.nat(), fc.integer({ min: 1, max: 255 }), (form, place, flip) => {
      const data = Buffer.from(form);
      data[4 + (place % (data.length - 4))] ^= flip;
      expect([[1, 2], [{ dead: expect.any(String) }]]).toContainEqual(valuesIn(data));
    }),
  );
});

test('no Kinesis record makes its reader throw, and packing one changes nothing that can be read', () => {
  const start = fc.constantFrom('', bytes(0x1f, 0x8b), bytes(0xf3, 0x89, 0x9a, 0xc2), '{"messageType":1,"logEvents":');
  fc.assert(
    fc.property(start, noise, fc.constantFrom(undefined, 'csv' as const, 'text' as const), (first, rest, format) => {
      const data = bytes(first, rest);
      expect(unpack(gzipSync(data), { format })).toEqual(unpack(data, { format }));
    }),
  );
});
