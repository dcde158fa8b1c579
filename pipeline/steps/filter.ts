import { settled } from './checks.js';
import { OUT, type RecordFunction, readOf, STATELESS, type StepKind } from './kind.js';

export const filter: StepKind<{ fn: RecordFunction }> = {
  define: (read) => ({ fn: read.fn('fn') }),
  traits: ({ fn }) => ({ ...STATELESS, selectivity: 'at-most-one', reads: [readOf(fn)], passesOn: [OUT] }),
  instrument: ({ fn }, probe) => ({ fn: probe.returning(fn, Boolean) }),
  create: ({ fn }, outlet) => ({
    onRecord({ value, time, origin }) {
      if (settled(fn(value))) outlet.emit(value, time, origin);
    },
  }),
};
