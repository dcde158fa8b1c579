import { defineKeyed, defineVersioned, keyedTraits, versionedTraits } from '../key-states.js';
import type { StepKind } from '../kind.js';
import { type Process, ProcessOperator } from './operator.js';

export const process: StepKind<Process> = {
  define: (read) => ({
    ...defineKeyed(read),
    ...defineVersioned(read),
    init: read.fn('init'),
    onRecord: read.fn('onRecord'),
    onTimer: read.optional('onTimer', read.fn<() => unknown>),
    forwards: read.names('forwards'),
  }),
  traits(options) {
    const { partitionBy, forwards, onRecord, onTimer } = options;
    return {
      ...keyedTraits(options),
      ...versionedTraits(options),
      ...(onTimer && { clockGrain: 0 }),
      selectivity: 'any',
      reads: [...forwards, { fn: onRecord, parameter: 0 }],
      // A timer's output has no input record, so only the key can be checked against it.
      forwards: forwards.filter((field) => !onTimer || partitionBy.includes(field)),
    };
  },
  instrument: ({ init, onRecord, onTimer }, probe) => ({
    init: probe.returning(init),
    onRecord: probe.processing(onRecord),
    onTimer: onTimer && probe.processing(onTimer),
  }),
  create: (options, outlet, store) => new ProcessOperator(options, outlet, store),
};
