import { expect, test } from 'vitest';
import { encodeState } from '../../dist/base/values/codec.js';
import { EntryWriter } from '../../dist/state/entry-writer.js';
import { Random } from '../../examples/random.js';

const MEMBERS = [
  ...[0, -0, 7, -12.5, 0.1 + 0.2, 1e15, 1e21, 5e-324, Number.NaN, Infinity, 2n ** 64n, null, undefined, true],
  ...['', 'name', 'é', '"', '\\', '\n', '\x7f', 'x'.repeat(5000), { a: 1 }, new Date(0), [], [[1]]],
];

test('entries are written as the codec writes them', () => {
  const random = new Random(1);
  const writer = new EntryWriter();
  const scalar = () =>
    random.chance(0.7) ? random.int(0, 10 ** random.int(0, 14)) : structuredClone(random.pick(MEMBERS));
  const member = () => (random.chance(0.3) ? Array.from({ length: random.int(0, 4) }, scalar) : scalar());
  const expected = Array.from({ length: 3000 }, () => {
    const group = random.chance(0.1) ? undefined : random.int(0, 1023);
    const entry = [scalar(), member(), member()].slice(0, random.int(1, 3));
    writer.add(group, 'part', entry, random.chance(0.5));
    return `${group ?? ''} ${encodeState(['part', ...entry])}`;
  });
  expect(Buffer.from(writer.take()).toString().split('\n')).toEqual([...expected, '']);
});
