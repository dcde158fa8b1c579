import { describeType } from '../../base/keys.js';
import { checkForwards, settled } from './checks.js';
import type { StepKind } from './kind.js';
import { type Mapping, map } from './map.js';

export const flatMap: StepKind<Mapping> = {
  define: map.define,
  traits: (options) => ({ ...map.traits(options), selectivity: 'any' }),
  instrument: ({ fn }, probe) => ({ fn: probe.iterating(fn) }),
  create: ({ fn, forwards }, outlet) => ({
    many: true,
    onRecord({ value, time, origin }) {
      const results = settled(fn(value)) as Iterable<unknown> | undefined;
      if (typeof results?.[Symbol.iterator] !== 'function') {
        throw new TypeError(`flatMap's function returned ${describeType(results)} instead of an array`);
      }
      // None is passed on before the last is made, because a generator may still change one that it has yielded.
      const made: unknown[] = [];
      try {
        for (const result of results) {
          checkForwards(forwards, value, result);
          made.push(result);
        }
      } finally {
        for (const result of made) outlet.emit(result, time, origin);
      }
    },
  }),
};
