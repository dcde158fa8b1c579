import { defineKeyed, type Keyed, KeyStates, keyedTraits } from './key-states.js';
import { OUT, type StepKind } from './kind.js';

export const distinct: StepKind<Keyed> = {
  define(read) {
    const options = defineKeyed(read);
    if (options.partitionBy.length === 0) read.fail('partitionBy must name the fields that make a record distinct.');
    return options;
  },
  traits: (options) => ({ ...keyedTraits(options), selectivity: 'at-most-one', reads: [], passesOn: [OUT] }),
  instrument: () => ({}),
  create({ ttlMs }, outlet, store) {
    const seen = new KeyStates(store, ttlMs);
    return {
      onRecord({ value, time, origin }) {
        const key = outlet.keyOf(value);
        const now = Math.max(outlet.clock, time);
        if (seen.has(key, now)) return;
        seen.create(key, 1, now);
        outlet.emit(value, time, origin);
      },
      advance: () => seen.expire(outlet.clock),
      describe: () => ({ state: true }),
    };
  },
};
