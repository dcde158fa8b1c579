import type { Random } from '../../examples/random.js';
import { type Drawn, keyed, ms, risky } from './draw-parts.js';

export function drawAggregate(random: Random): Drawn {
  const { key, isGlobal, option } = keyed(random);
  const window = random.pick([
    `tumbling(${ms(random, 1, 5, 10, 30)})`,
    `tumbling(${ms(random, 10, 20)})`,
    `sliding(${ms(random, 10, 12, 25)}, ${ms(random, 4, 5, 10)})`,
    `session(${ms(random, 1, 5, 15)})`,
    `countWindow(${random.int(1, 4)})`,
  ]);
  const named = ['n: a.count()', "sum: a.sum('v')", "min: a.min('v')", "max: a.max('x')", "mean: a.mean('v')"];
  const kept = ["all: a.collect('v')", "x: a.first('x')", "kinds: a.countDistinct('b')"];
  const computed = [
    `tenths: a.sum((r) => ${risky(random, 'digest(r) / 10')})`,
    `f: a.fold({ init: () => 0, add: (s, r) => ${risky(random, 'digest(s, r)')}, result: (r) => ${risky(random, 'r')} })`,
  ];
  const fields = [
    ...['a', 'b'].filter((field) => !key.includes(field)).map((field) => `${field}: a.last('${field}')`),
    "v: a.first('v')",
    ...[...named, ...kept, ...computed].filter(() => random.chance(0.3)),
  ];
  const args = `{ ${option}window: ${window}, fields: (a) => ({ ${fields.join(', ')} }) }`;
  const growth = window.startsWith('sliding') ? 2 : 0.7;
  return { args, hasLate: true, needsTime: !window.startsWith('count'), isGlobal, keyedBy: key, growth };
}
