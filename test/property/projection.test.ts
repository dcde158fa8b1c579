import { join } from 'node:path';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { figuresOf } from '../pipeline/harness.js';
import { project, shardline } from '../support/cli.js';
import { seeds, textOf } from './compare.js';

const COUNT = `window: tumbling(40), fields: (a) => ({ n: a.count(), last: a.last('v'), top: a.max('w') })`;
const SCAN = `init: () => 0, step: (n, row) => [n + 1, [n, row.k, row.v]]`;

/** Each reads only some fields, and takes them to its lanes by another route. */
const ROUTES = {
  'straight to the lanes': `input.aggregate('a', { partitionBy: 'k', ${COUNT} }).sink('out')`,
  'by a key of two fields': `input.scan('s', { partitionBy: ['v', 'k'], ${SCAN} }).sink('out')`,
  'through a filter': `input.filter('f', (row) => row.w !== 2).scan('s', { partitionBy: 'k', ${SCAN} }).sink('out')`,
  'along two branches': `input.aggregate('a', { partitionBy: 'k', ${COUNT} }).sink('out');
    input.scan('s', { partitionBy: 'v', ${SCAN} }).sink('other')`,
};

const VALUES = ['0', '-0', '1', '1.0', '7', '-3', '2.5', '1e21', '4294967296', '9007199254740993', 'null', 'true'];
const TEXTS = ['"1"', '"a"', '"\\u0061"', '"é"', '""', '[1]', '{"x":1}'];
const ODD_LINES = ['', '{oops', '5', '[]', '{}', '{"t":"soon"}', '{"\\u0074":1,"k":1}'];

function drawLines(random: Random): string[] {
  const oddRate = random.pick([0, 0.02]);
  const start = random.pick([0, 1.7e12]);
  return Array.from({ length: 1500 }, (_, at) => {
    if (random.chance(oddRate)) return random.pick(ODD_LINES);
    const value = () => random.pick(random.chance(0.7) ? VALUES : TEXTS);
    const time = start + at - (random.chance(0.03) ? 90 : 0);
    const members = [`"t":${time}`, `"note":"n${at}"`, `"k":${value()}`, `"v":${value()}`, `"w":${random.int(0, 4)}`];
    if (random.chance(0.1)) members.splice(random.int(1, 5), 1);
    return `{${(random.chance(0.1) ? members.reverse() : members).join(',')}}`;
  });
}

test.each(Object.entries(ROUTES))('fields that go %s give the sequential bytes on threads', async (_, steps) => {
  const source = `import { Pipeline, tumbling } from 'shardline';
const pipeline = new Pipeline('p');
const input = pipeline.source('in', { eventTime: 't' });
${steps};
export default pipeline;`;
  const { stdout } = await shardline(['plan', 'p.js', '--target', 'threads', '--format', 'json'], {
    cwd: project({ 'p.js': source }),
  });
  expect(JSON.parse(stdout).sources[0].reads).not.toContain('note');

  for (const seed of seeds(3)) {
    const random = new Random(seed);
    const cwd = project({ 'p.js': source, 'in.jsonl': textOf(drawLines(random)) });
    const outcome = async (options: object) => {
      const result = await run(join(cwd, 'p.js'), { inputs: { in: join(cwd, 'in.jsonl') }, ...options }).wait();
      return { state: result.state, outputs: result.outputs, dead: result.deadLetters, counts: figuresOf(result) };
    };
    const expected = await outcome({ sequential: true });
    expect(expected.outputs.out.length, `seed ${seed}`).toBeGreaterThan(1000);
    const options = { parallelism: random.int(2, 5), batchSize: random.pick([9, 60, 2000]) };
    expect(await outcome(options), `seed ${seed}`).toEqual(expected);
  }
});
