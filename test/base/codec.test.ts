import fc from 'fast-check';
import { expect, test } from 'vitest';
import { copyValue, whyNotValue } from '../../dist/base/values/check.js';
import { decodeValue, encodeState, encodeValue } from '../../dist/base/values/codec.js';
import { parseJson } from '../../dist/formats/json/parse.js';
import { toJson } from '../../dist/formats/json/stringify.js';
import { JsonWriter } from '../../dist/formats/json/writer.js';

const SEED = { seed: 20_260_101, numRuns: 400 };
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { depthSize: 'small' },
    fc.constantFrom(undefined, null, true, -0, Number.NaN, Infinity, -Infinity, '~', '\ud800', ['hole'], ['same', 0]),
    fc.double(),
    fc.bigInt(),
    fc.string({ unit: 'binary' }),
    fc.date(),
    fc.uint8Array(),
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    fc.array(tie('value'), { maxLength: 4 }),
    fc.sparseArray(tie('value'), { maxLength: 4 }),
    fc.dictionary(fc.constantFrom('a', 'b', '__proto__', 'toJSON', '0'), tie('value')),
    fc.array(tie('value'), { maxLength: 3 }).map((items) => new Set(items)),
    fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 3 }).map((pairs) => new Map(pairs)),
  ),
}));

test('every value survives encoding, storing and copying', () => {
  const survives = (given) => {
    expect(decodeValue(Buffer.from(encodeValue(given)).toString())).toStrictEqual(given);
    expect(decodeValue(encodeState(given))).toStrictEqual(given);
    expect(copyValue(given)).toStrictEqual(given);
  };
  fc.assert(fc.property(value, survives), SEED);
});

test('state that reaches one object by two paths still does after a restart', () => {
  const open = { clicks: 1 };
  const restored = decodeValue(encodeState({ all: new Map([['a', open]]), list: [open], open }));
  restored.open.clicks++;
  expect([restored.list[0].clicks, restored.all.get('a').clicks]).toEqual([2, 2]);
});

test('what is not a value is named', () => {
  const cycle = {};
  cycle.self = cycle;
  class Money {}
  const things = [
    { a: [new Money()] },
    { f() {} },
    [Symbol('s')],
    cycle,
    new Float64Array(1),
    /a/.exec('a'),
    { ok: 1n },
  ];
  expect(things.map(whyNotValue)).toEqual([
    'an instance of Money',
    'a function',
    'a symbol',
    'a cycle, or more than 1000 levels of nesting',
    'an instance of Float64Array',
    'an array with a property "groups"',
    undefined,
  ]);
});

test('only integer literals beyond 2^53 are read as bigints', () => {
  const text = '[9007199254740992,9007199254740993,-12345678901234567890,1e30,9007199254740993.0,"9007199254740993"]';
  expect(parseJson(text)).toEqual([
    2 ** 53,
    9007199254740993n,
    -12345678901234567890n,
    1e30,
    2 ** 53,
    '9007199254740993',
  ]);
});

test('JSON may nest 500 levels and no more', () => {
  const nested = (levels) => `${'['.repeat(levels)}${']'.repeat(levels)}`;
  expect(toJson(parseJson(nested(500)))).toBe(nested(500));
  expect(() => parseJson(nested(501))).toThrow('more than 500 levels');
});

test('output is JSON.stringify wherever that has an answer', () => {
  // The bigint forces the writer that handles everything.
  const agrees = (json) => {
    expect(toJson([json, 1n])).toBe(`[${JSON.stringify(json)},1]`);
  };
  fc.assert(fc.property(fc.jsonValue(), agrees), SEED);
});

test('records written together are the same as records written one by one', () => {
  const writer = new JsonWriter();
  const record = fc.oneof(fc.record({ a: fc.constantFrom('},{', [{}, {}], 1, 'é') }), fc.constant({}), value);
  const agrees = (records) => {
    for (const it of records) writer.line(it);
    const { bytes, ends } = writer.take();
    const lines = Array.from(ends, (end, at) => bytes.subarray(ends[at - 1] ?? 0, end).toString());
    expect(lines).toEqual(records.map((it) => `${toJson(it)}\n`));
  };
  fc.assert(fc.property(fc.array(record, { maxLength: 4 }), agrees), SEED);
});

const long = (extra) => Object.assign(Array(100).fill(0), extra);

test.each([
  ['a getter "mean"', Object.defineProperty({}, 'mean', { get: () => 1, enumerable: true })],
  ['a setter "limit"', Object.defineProperty({}, 'limit', { set() {}, enumerable: true })],
  ['a field "cache" that is not enumerable', Object.defineProperty({}, 'cache', { value: 1 })],
  ['a field whose key is Symbol(id)', { [Symbol('id')]: 1 }],
  ['a Proxy', new Proxy({}, {})],
  ['an array with a property "total"', long({ total: 5 })],
  ['an array with a property "Symbol(id)"', Object.assign([1], { [Symbol('id')]: 1 })],
  ['a Map with a property "total"', Object.assign(new Map(), { total: 5 })],
  ['a Date with a property "zone"', Object.assign(new Date(0), { zone: 'UTC' })],
  ['a Uint8Array with a property "used"', Object.assign(new Uint8Array(100), { used: 5 })],
])('state that holds %s is refused, since it would come back as something else', (what, value) => {
  expect(() => encodeState({ plain: [value] })).toThrow(what);
  expect(() => encodeState({ tagged: 1n, in: new Map([[1, value]]) })).toThrow(what);
});

test('long arrays, bytes and frozen objects are ordinary state', () => {
  const state = [long({}), Array(40), new Uint8Array(100), Buffer.alloc(3), Buffer.alloc(99), Object.freeze({ a: 1 })];
  expect(decodeValue(encodeState(state))).toEqual(state);
});
