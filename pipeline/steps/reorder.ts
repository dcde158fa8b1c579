import { LATE, type Names, OUT, type StepKind } from './kind.js';
import { inTimeOrder, timeOrderTraits } from './time-order.js';

export const reorder: StepKind<{ partitionBy: Names }> = {
  define: (read) => ({ partitionBy: read.names('partitionBy') }),
  traits: ({ partitionBy }) => ({ ...timeOrderTraits(partitionBy), passesOn: [OUT, LATE] }),
  instrument: () => ({}),
  create: (_, outlet, store) =>
    inTimeOrder(outlet, store, ({ value }, time, origin) => outlet.emit(value, time, origin)),
};
