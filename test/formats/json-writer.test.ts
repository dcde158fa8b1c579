import fc from 'fast-check';
import { expect, test } from 'vitest';
import { JsonWriter } from '../../dist/formats/json/writer.js';

const SEED = { seed: 20_261_225, numRuns: 300 };

function written(values, writer = new JsonWriter()) {
  for (const value of values) writer.line(value);
  const { bytes, ends } = writer.take();
  return Array.from(ends, (end, at) => Buffer.from(bytes.subarray(ends[at - 1] ?? 0, end)).toString());
}

const agrees = (values) => {
  expect(written(values)).toEqual(values.map((value) => `${JSON.stringify(value)}\n`));
};

test('numbers are written as JSON.stringify writes them', () => {
  const powers = Array.from({ length: 34 }, (_, at) => Number(`1e${at - 10}`));
  const edges = [...powers, 2 ** 31, 2 ** 32, 2 ** 53].flatMap((it) => [
    it,
    it - 1,
    it + 1,
    it - 1e-6,
    it * (1 - 2 ** -53),
  ]);
  agrees([0, -0, Number.NaN, Infinity, -Infinity, 0.1 + 0.2, 5e-324, ...edges, ...edges.map((it) => -it)]);
  const decimal = fc
    .tuple(fc.maxSafeInteger(), fc.integer({ min: 1, max: 17 }), fc.integer({ min: 0, max: 9 }))
    .map(([digits, length, places]) => Number(`${digits % 10 ** length}e-${places}`));
  fc.assert(fc.property(fc.array(fc.oneof(decimal, fc.double()), { minLength: 100, maxLength: 100 }), agrees), SEED);
});

test('every UTF-16 code unit is written as JSON.stringify writes it, in a name too', () => {
  const units = Array.from({ length: 0x10000 }, (_, code) => `a${String.fromCharCode(code)}é`);
  agrees([...units, '😀', ...units.slice(0, 6000).map((name) => ({ [name]: 1, b: 2 }))]);
});

test('any JSON is written as JSON.stringify writes it', () => {
  fc.assert(fc.property(fc.array(fc.jsonValue({ stringUnit: 'binary' })), agrees), SEED);
});

test('members without JSON are left out, and toJSON is told its key', () => {
  const keyed = { toJSON: (key) => `${typeof key} ${key}` };
  const deep = Array.from({ length: 40 }).reduce((inner) => ({ a: [inner], b: undefined }), keyed);
  agrees([{ a: undefined }, { a: undefined, b: 1, c: () => 1 }, [undefined, Symbol('s')], [keyed, { k: keyed }], deep]);
  agrees([Object.assign(Object.create({ inherited: 1 }), { own: 2 }), { when: new Date(0) }, [], {}, [[], {}]]);
});

test('lines of any size follow each other, and one that throws leaves nothing', () => {
  const writer = new JsonWriter();
  const cycle = { text: 'x'.repeat(100) };
  Object.assign(cycle, { cycle });
  writer.line(1);
  expect(() => writer.line(cycle)).toThrow('a cycle');
  const long = '€'.repeat(3_000_000);
  const many = new Array(50_000).fill(-123_456_789.123456);
  expect(written([{ long }, many, 2], writer)).toEqual(['1\n', `{"long":"${long}"}\n`, `[${many}]\n`, '2\n']);
  expect(written([3], writer)).toEqual(['3\n']);
});
