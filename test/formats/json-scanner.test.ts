import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseJson } from '../../dist/formats/json/parse.js';
import { jsonScanner } from '../../dist/formats/json/scanner.js';
import { projectionOf, valueAt } from '../../dist/formats/projection.js';
import { eventTimeMs } from '../../dist/pipeline/event-time.js';

// For a long run: FUZZ=100 FUZZ_SEED=7 npx vitest run test/formats/json-scanner.test.ts --testTimeout 0
const runs = (count) => ({ seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: count * Number(process.env.FUZZ ?? 1) });

const LONG = 'a name of more than sixteen bytes';
const PATHS = [['a'], ['ab', 'a'], ['ab', 'b', 'é'], ['é'], ['q"\n'], [LONG], ['']];
const projecting = jsonScanner({ projection: projectionOf(PATHS), mayNeedWhole: false, timeField: undefined });

/** Each line's record, or undefined for one that is declined. */
function scanned(lines, scanner = projecting) {
  const bytes = Buffer.from(`${lines.join('\n')}\n`);
  const batch = scanner.scan(bytes);
  if (!batch) return lines.map(() => undefined);
  let end = 0;
  expect([...batch.ends.subarray(0, batch.count)].map(Math.abs)).toEqual(
    lines.map((line) => (end += Buffer.byteLength(line) + 1)),
  );
  return lines.map((_, at) => (batch.ends[at] < 0 ? undefined : batch.projection.unpack(batch, at * batch.width)));
}

const parsed = (line) => parseJson(Buffer.from(line).toString());
const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

function projected(line) {
  const record = parsed(line);
  const b = (value) => (isObject(value) ? { é: value.é } : value);
  const ab = isObject(record.ab) ? { a: record.ab.a, b: b(record.ab.b) } : record.ab;
  return { a: record.a, ab, é: record.é, 'q"\n': record['q"\n'], [LONG]: record[LONG], '': record[''] };
}

const scalar = fc.oneof(
  fc.json({ maxDepth: 2, stringUnit: 'binary' }),
  fc.stringMatching(/^-?(0|[1-9]\d{0,19})(\.\d{1,12})?([eE][+-]?\d{1,3})?$/),
  fc.stringMatching(/^-?(0|[1-9]\d{0,14})(\.\d{1,9})?$/),
  fc.stringMatching(/^"[a-cé]{0,3}(-{14,45})?[ab]?"$/),
  fc.constantFrom('"\\u00e9\\"\\\\"', '"\\ud800\\/\\b"', '-0', '[ 1 , { "a": [] } ]', '{ }', 'true', 'false', 'null'),
);
const name = fc.constantFrom('a', 'ab', 'ac', 'b', 'é', '', LONG, `${LONG.slice(0, -1)}z`);
const space = fc.constantFrom('', '', '', ' ', ' \t');
function objectOf(value, unique) {
  const member = fc.tuple(name, space, space, value, space);
  const members = unique ? fc.uniqueArray(member, { selector: ([it]) => it }) : fc.array(member, { maxLength: 6 });
  return members.map((all) => `{${all.map(([it, a, b, text, c]) => `${c}"${it}"${a}:${b}${text}${c}`).join()}}`);
}
const lineOf = (unique) => {
  const nested = (inner) => objectOf(fc.oneof(scalar, inner), unique);
  return fc.tuple(nested(nested(objectOf(scalar, unique))), fc.constantFrom('', '\r')).map((parts) => parts.join(''));
};

test('the scanner reads from ordinary lines what a full parse does', () => {
  const agrees = (lines) => {
    // It declines a name with an escape where that could spell a wanted one, and only there.
    const isOrdinary = (line) => !/\\[^:]*"[ \t]*:/.test(line);
    for (const [at, record] of scanned(lines).entries()) {
      if (record || isOrdinary(lines[at])) expect(record).toStrictEqual(projected(lines[at]));
    }
  };
  fc.assert(fc.property(fc.array(lineOf(true), { minLength: 1, maxLength: 4 }), agrees), runs(300));
});

const damage = fc.tuple(fc.nat(9999), fc.nat(2), fc.constantFrom('', ...'"\\{}[],:0-+.eEu tn\t\r\u0001\u007fx/'));
const damaged = (text, [place, cut, put]) =>
  text.slice(0, place % text.length) + put + text.slice((place % text.length) + cut);

test('the scanner accepts no damaged line that a full parse refuses or reads otherwise', () => {
  let accepted = 0;
  const agrees = (text, damages) => {
    const lines = [text, ...damages.map((it) => damaged(text, it))];
    for (const [at, record] of scanned(lines).entries()) {
      if (record) expect(record).toStrictEqual(projected(lines[at]));
      if (record && at > 0) accepted++;
    }
  };
  fc.assert(fc.property(lineOf(false), fc.array(damage, { minLength: 20, maxLength: 20 }), agrees), runs(600));
  expect(accepted).toBeGreaterThan(500);
});

test('a whole record is what a full parse gives, with its fields in the same order', () => {
  let accepted = 0;
  const agrees = (text, other, damages) => {
    const odd = [other, ...damages.map((it) => damaged(text, it))];
    const lines = [...Array(3 * odd.length).fill(text), ...odd];
    for (const [at, record] of scanned(lines, jsonScanner({})).entries()) {
      if (!record) continue;
      expect(record).toStrictEqual(parsed(lines[at]));
      expect(Object.keys(record)).toEqual(Object.keys(parsed(lines[at])));
      if (lines[at] !== text) accepted++;
    }
  };
  const damages = fc.array(damage, { minLength: 4, maxLength: 4 });
  fc.assert(fc.property(lineOf(true), lineOf(false), damages, agrees), runs(200));
  expect(accepted).toBeGreaterThan(20);
});

test('a time that the scanner reads is the one that the source would read, and any other is kept as it is', () => {
  const scanner = jsonScanner({ projection: projectionOf([]), mayNeedWhole: false, timeField: 't' });
  const iso = fc.stringMatching(
    /^(19[67]\d|2[01]0[04]|20\d\d)-(0\d|02|1[0-3])-([0-2]\d|29|3[0-2])[T ][0-2]\d:[0-6]\d:[0-6]\d(\.\d{0,9})?(Z|[+-][0-2]\d:[036]0)?$/,
  );
  let read = 0;
  const agrees = (whole, change) => {
    const text = change ? damaged(whole, change) : whole;
    const batch = scanner.scan(Buffer.from(`${JSON.stringify({ t: text })}\n`));
    const time = batch.numbers[batch.width - 1];
    if (Number.isNaN(time)) expect(valueAt(batch, batch.timeSlot)).toBe(text);
    else {
      expect(time).toBe(eventTimeMs(text, 'ms'));
      // V8 drops the leading zeros of a fraction that has ten digits or more.
      if (/T.*[Z+]/.test(text) && !/\.\d{10}/.test(text)) expect(time).toBe(Date.parse(text));
      read++;
    }
  };
  fc.assert(fc.property(iso, fc.option(damage, { freq: 2 }), agrees), runs(4000));
  expect(read).toBeGreaterThan(300);
});

test('a repeated name, a name spelt with escapes and deep nesting are left to the full parse', () => {
  const deep = `{"x":${'['.repeat(600)}${']'.repeat(600)}}`;
  expect(scanned(['{"ab":{"a":1},"ab":{}}', '{"\\u0061":1}', deep, '', '[1]'])).toEqual(Array(5).fill(undefined));
});
