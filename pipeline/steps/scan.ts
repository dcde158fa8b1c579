import { describeType } from '../../base/keys.js';
import { checkForwards, settled } from './checks.js';
import {
  defineKeyed,
  defineVersioned,
  type Keyed,
  KeyStates,
  keyedTraits,
  type Versioned,
  versionedTraits,
} from './key-states.js';
import type { Names, StepKind } from './kind.js';

export interface Scan extends Keyed, Versioned {
  init: () => unknown;
  step: (state: unknown, record: unknown) => unknown;
  forwards: Names;
}

export const scan: StepKind<Scan> = {
  define: (read) => ({
    ...defineKeyed(read),
    ...defineVersioned(read),
    init: read.fn('init'),
    step: read.fn('step'),
    forwards: read.names('forwards'),
  }),
  traits: (options) => ({
    ...keyedTraits(options),
    ...versionedTraits(options),
    selectivity: 'exactly-one',
    reads: [...options.forwards, { fn: options.step, parameter: 1 }],
    forwards: options.forwards,
  }),
  instrument: ({ init, step }, probe) => ({ init: probe.returning(init), step: probe.scanning(step) }),
  create({ init, step, forwards, ttlMs, migrate }, outlet, store) {
    const states = new KeyStates(store, ttlMs, migrate);
    return {
      onRecord({ value, time, origin }) {
        const key = outlet.keyOf(value);
        const now = Math.max(outlet.clock, time);
        const cell = states.use(key, now) ?? states.create(key, settled(init()), now);
        const pair = settled(step(cell.state, value));
        if (!Array.isArray(pair)) throw new TypeError(`step returned ${describeType(pair)} instead of [state, output]`);
        cell.state = pair[0];
        checkForwards(forwards, value, pair[1]);
        outlet.emit(outlet.snapshot(pair[1]), time, origin);
      },
      advance: () => states.expire(outlet.clock),
      describe: (key) => ({ state: states.stateOf(key) }),
    };
  },
};
