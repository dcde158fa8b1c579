import { STATELESS, type StepKind, WHOLE_RECORD } from './kind.js';

export const sink: StepKind<object> = {
  define: () => ({}),
  traits: () => ({ ...STATELESS, selectivity: 'exactly-one', reads: [WHOLE_RECORD], ports: [] }),
  instrument: () => ({}),
  create: null,
};
