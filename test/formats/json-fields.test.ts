import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseJson } from '../../dist/formats/json/parse.js';
import { FieldScanner } from '../../dist/formats/json/scanner.js';

const FIELDS = ['a', 'ab', 'é', 'q"\n'];

/** With `sample`, by a scanner that has read enough such lines to have compiled their layout. */
function scanned(line, sample = undefined) {
  const scanner = new FieldScanner(FIELDS);
  scanner.open(Buffer.from(`${sample}\n`));
  for (let times = sample ? 20 : 0; times > 0; times--) scanner.scan(0);
  const bytes = Buffer.from(`${line}\n`);
  scanner.open(bytes);
  const next = scanner.scan(0);
  if (next < 0) return undefined;
  expect(next).toBe(bytes.length);
  return scanner.record();
}

function fieldsOf(line) {
  const record = parseJson(Buffer.from(line).toString());
  return Object.fromEntries(FIELDS.map((field) => [field, record[field]]));
}

const literal = fc.oneof(
  fc.json({ maxDepth: 2, stringUnit: 'binary' }),
  fc.stringMatching(/^-?(0|[1-9]\d{0,19})(\.\d{1,12})?([eE][+-]?\d{1,3})?$/),
  fc.stringMatching(/^"[a-cé]{0,6}"$/),
  fc.constantFrom('"\\u00e9\\"\\\\"', '-0', '[ 1 , { "a": [] } ]', '{ }'),
);
const member = fc.tuple(fc.constantFrom('a', 'ab', 'ac', 'b', 'é', ''), fc.constantFrom(':', ': '), literal);
const line = fc
  .tuple(fc.array(member, { minLength: 1, maxLength: 5 }), fc.constantFrom(',', ', '), fc.constantFrom('', '\r'))
  .map(
    ([members, comma, end]) =>
      `{${members.map(([name, colon, text]) => `"${name}"${colon}${text}`).join(comma)}}${end}`,
  );

test('the scanner reads from an ordinary line what a full parse does', () => {
  const agrees = (text) => {
    expect(scanned(text)).toStrictEqual(fieldsOf(text));
  };
  fc.assert(fc.property(line, agrees), { seed: 1, numRuns: 2000 });
});

test('a line with the members of earlier ones and other values is read as a full parse reads it', () => {
  const lineOf = (members, place) => `{${members.map((it) => `"${it[0][0]}"${it[0][1]}${it[place] ?? it[0][2]}`)}}`;
  const agrees = (members) => {
    const [sample, text] = [lineOf(members, 2), lineOf(members, 1)];
    expect(scanned(text, sample)).toStrictEqual(fieldsOf(text));
  };
  const members = fc.array(fc.tuple(member, literal), { minLength: 1, maxLength: 5 });
  fc.assert(fc.property(members, agrees), { seed: 3, numRuns: 2000 });
});

test('the scanner accepts no damaged line that a full parse refuses or reads otherwise', () => {
  let accepted = 0;
  const damage = fc.constantFrom('', ...'"\\{}[],:0-+.eEu tn\t\r\u0001x');
  const agrees = (text, place, cut, put) => {
    const damaged = text.slice(0, place % text.length) + put + text.slice((place % text.length) + cut);
    const record = scanned(damaged);
    expect(scanned(damaged, text)).toStrictEqual(record);
    if (!record) return;
    accepted++;
    expect(record).toStrictEqual(fieldsOf(damaged));
  };
  fc.assert(fc.property(line, fc.nat(999), fc.nat(2), damage, agrees), { seed: 2, numRuns: 8000 });
  expect(accepted).toBeGreaterThan(500);
});

test('a name spelt with escapes is left to the full parse', () => {
  expect(scanned('{"\\u0061":1}')).toBeUndefined();
});
