import { OUT, STATELESS, type StepKind } from './kind.js';

export const union: StepKind<object> = {
  define: () => ({}),
  traits: () => ({ ...STATELESS, selectivity: 'exactly-one', reads: [], passesOn: [OUT] }),
  instrument: () => ({}),
  create: (_, outlet) => ({ onRecord: ({ value, time, origin }) => outlet.emit(value, time, origin) }),
};
