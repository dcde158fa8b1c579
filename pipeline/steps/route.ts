import { describeType } from '../../base/keys.js';
import { settled } from './checks.js';
import { type Names, type RecordFunction, readOf, STATELESS, type StepKind } from './kind.js';

export const route: StepKind<{ fn: RecordFunction; branches: Names }> = {
  define(read) {
    const branches = read.names('branches');
    return branches.length > 0 ? { fn: read.fn('fn'), branches } : read.fail('it needs a list of branch names.');
  },
  traits: ({ fn, branches }) => ({
    ...STATELESS,
    selectivity: 'at-most-one',
    reads: [readOf(fn)],
    ports: branches,
    passesOn: branches,
  }),
  instrument: ({ fn }, probe) => ({ fn: probe.returning(fn) }),
  create: ({ fn, branches }, outlet) => ({
    onRecord({ value, time, origin }) {
      const branch = settled(fn(value)) as string;
      if (!branches.includes(branch)) {
        const named = typeof branch === 'string' ? JSON.stringify(branch) : describeType(branch);
        throw new TypeError(`${named} is not one of the branches ${branches.join(', ')}`);
      }
      outlet.emit(value, time, origin, branch);
    },
  }),
};
