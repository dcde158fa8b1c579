import { checkForwards, settled } from './checks.js';
import { type Names, type RecordFunction, readOf, STATELESS, type StepKind } from './kind.js';

export interface Mapping {
  fn: RecordFunction;
  forwards: Names;
}

export const map: StepKind<Mapping> = {
  define: (read) => ({ fn: read.fn('fn'), forwards: read.names('forwards') }),
  traits: ({ fn, forwards }) => ({
    ...STATELESS,
    selectivity: 'exactly-one',
    reads: [...forwards, readOf(fn)],
    forwards,
  }),
  instrument: ({ fn }, probe) => ({ fn: probe.returning(fn) }),
  create: ({ fn, forwards }, outlet) => ({
    onRecord({ value, time, origin }) {
      const result = settled(fn(value));
      checkForwards(forwards, value, result);
      outlet.emit(result, time, origin);
    },
  }),
};
