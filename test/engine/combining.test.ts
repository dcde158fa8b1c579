import { join } from 'node:path';
import { sliding, tumbling } from 'shardline';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { chain, figuresOf } from '../pipeline/harness.js';
import { seeds, textOf } from '../property/compare.js';
import { project } from '../support/cli.js';

const KEYS = ['1', '"1"', '"a"', '0', '-0', '1.5', 'null', 'true', '4294967296', '{}'];
const ODD_VALUES = ['0.1', '-0', 'null', '"x"', 'false', '1e300', '4503599627370497', '9007199254740993', '[1]'];

/** Few keys, so that combining pays, with some late records and some values that must be taken one by one. */
function drawLines(random: Random): string[] {
  const [oddRate, keys] = [random.pick([0, 0.003, 0.03]), KEYS.slice(0, random.pick([2, 3, 3, KEYS.length]))];
  return Array.from({ length: 3000 }, (_, at) => {
    const value = () => (random.chance(oddRate) ? random.pick(ODD_VALUES) : random.int(-9, 2 ** random.pick([3, 30])));
    const time = at - (random.chance(0.02) ? random.int(0, 900) : 0);
    return `{"t":${time},"k":${random.pick(keys)},"j":${at % 2},"v":${value()},"w":${value()},"note":"n${at}"}`;
  });
}

test.each(seeds(25))('seed %i gives the sequential bytes when rows are combined before the shuffle', async (seed) => {
  const random = new Random(seed);
  const options = {
    partitionBy: random.pick(['k', 'k', ['j', 'k']]),
    window: random.pick([tumbling(500), tumbling(400, { offset: 70 }), sliding(900, 300)]),
    early: random.pick([undefined, undefined, 250]),
    fields: (a) => ({
      n: a.count(),
      sum: a.sum('v'),
      mean: a.mean('w'),
      min: a.min('v'),
      max: a.max('w'),
      first: a.first('note'),
      last: a.last('v'),
    }),
  };
  const pipeline = chain((input) => input.aggregate('a', options), { eventTime: 't', lateness: random.pick([0, 200]) });
  const inputs = { in: join(project({ 'in.jsonl': textOf(drawLines(random)) }), 'in.jsonl') };
  const outcome = async (how: object) => {
    const result = await run(pipeline, { inputs, ...how }).wait();
    return { state: result.state, outputs: result.outputs, dead: result.deadLetters, counts: figuresOf(result) };
  };
  const expected = await outcome({ sequential: true });
  expect(expected.state).toBe('done');
  expect(await outcome({ parallelism: random.int(2, 4), batchSize: random.pick([300, 3000]) })).toEqual(expected);
});
