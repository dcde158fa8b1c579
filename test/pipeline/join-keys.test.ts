import { Pipeline } from 'shardline';
import { runTest } from 'shardline/testing';
import { expect, test } from 'vitest';
import { Random } from '../../examples/random.js';

interface Event {
  t: number;
  key: string | number | bigint | boolean;
  id: number;
}

const WITHIN_MS = 300;

test('an outer join finds its partners while keys of every type come and go in bursts', async () => {
  const random = new Random(5);
  const forms = [
    (n: number) => n,
    String,
    BigInt,
    (n: number) => n / 8,
    (n: number) => [true, 'true', Number.NaN][n] ?? -n,
  ];
  const sides: Event[][] = [[], []];
  for (let id = 0, t = 0; id < 4000; id++, t += id % 1000 < 900 ? random.int(0, 1) : random.int(0, 40)) {
    random.pick(sides).push({ t, key: random.pick(forms)(random.int(0, 200)), id });
  }
  const [left, right] = sides;
  const arePartners = (a: Event, b: Event) => Math.abs(a.t - b.t) <= WITHIN_MS && Object.is(a.key, b.key);
  const expected = [
    ...left.flatMap((a) => {
      const partners = right.filter((b) => arePartners(a, b));
      return partners.length > 0 ? partners.map((b) => `${a.id} ${b.id}`) : [`${a.id} -`];
    }),
    ...right.filter((b) => !left.some((a) => arePartners(a, b))).map((b) => `- ${b.id}`),
  ];

  const pipeline = new Pipeline('keys');
  pipeline
    .source<Event>('left', { eventTime: 't' })
    .join('pairs', pipeline.source<Event>('right', { eventTime: 't' }), {
      type: 'full',
      on: 'key',
      within: WITHIN_MS,
      combine: (a, b) => `${a?.id ?? '-'} ${b?.id ?? '-'}`,
    })
    .sink('out');
  const { outputs } = await runTest(pipeline, { left, right }, { repeat: false });
  expect(outputs.out.toSorted()).toEqual(expected.sort());
});
