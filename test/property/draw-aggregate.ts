import type { Random } from '../../examples/random.js';
import { type Drawn, keyed, maybe, ms, risky } from './draw-parts.js';

export function drawAggregate(random: Random): Drawn {
  const { key, isGlobal, option } = keyed(random);
  const offset = maybe(random, 0.3, `, { offset: ${ms(random, 3, 5, -2, 47)} }`);
  const window = random.pick([
    `tumbling(${ms(random, 1, 5, 10, 30)}${offset})`,
    `tumbling(${ms(random, 10, 20)})`,
    `sliding(${ms(random, 10, 12, 25)}, ${ms(random, 4, 5, 10)}${offset})`,
    // The input starts around New Year of 1970 or 2026, in UTC.
    `calendar('${random.pick(['day', 'day', 'week', 'month'])}', '${random.pick(['UTC', 'Europe/London'])}')`,
    `session(${ms(random, 1, 5, 15)})`,
    `countWindow(${random.int(1, 4)})`,
  ]);
  const named = ['n: a.count()', "sum: a.sum('v')", "min: a.min('v')", "max: a.max('x')", "mean: a.mean('v')"];
  const kept = ["all: a.collect('v')", "x: a.first('x')", "kinds: a.countDistinct('b')"];
  const computed = [
    `tenths: a.sum((r) => ${risky(random, 'digest(r) / 10')})`,
    `f: a.fold({ init: () => 0, add: (s, r) => ${risky(random, 'digest(s, r)')}, result: (r) => ${risky(random, 'r')} })`,
  ];
  const merging = [
    'odd: a.count((r) => r.v % 2)',
    `p: a.percentile('v', ${random.pick([0, 50, 95])})`,
    "about: a.approxDistinct('x')",
    `best: a.top(${random.int(1, 2)}, (r) => r.v % 3 || null)`,
  ];
  const fields = [
    ...['a', 'b'].filter((field) => !key.includes(field)).map((field) => `${field}: a.last('${field}')`),
    "v: a.first('v')",
    ...[...named, ...kept, ...computed].filter(() => random.chance(0.3)),
    ...(random.chance(0.4) ? merging.filter(() => random.chance(0.5)) : []),
  ];
  const isOnGrid = !/^(session|count)/.test(window);
  const early = maybe(random, isOnGrid ? 0.3 : 0, `early: ${ms(random, 1, 4, 5, 25)}, `);
  const allowLate = maybe(random, isOnGrid ? 0.3 : 0, `allowLate: ${ms(random, 0, 3, 10, 50)}, `);
  const args = `{ ${option}window: ${window}, ${early}${allowLate}fields: (a) => ({ ${fields.join(', ')} }) }`;
  const growth = window.startsWith('sliding') ? 2 : 0.7;
  return { args, hasLate: true, needsTime: !window.startsWith('count'), isGlobal, keyedBy: key, growth };
}
