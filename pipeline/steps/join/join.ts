import type { StepKind } from '../kind.js';
import type { OptionReader } from '../option-reader.js';
import { definePairing, type Pairing, pairingTraits } from '../pairing.js';
import { innerJoin } from './inner.js';
import { outerJoin } from './outer.js';

const TYPES = ['inner', 'left', 'right', 'full'] as const;

export interface Join extends Pairing {
  type: (typeof TYPES)[number];
  /** The least and the most that the right's time may be after the left's. */
  fromMs: number;
  toMs: number;
}

export const join: StepKind<Join> = {
  define: (read) => ({ ...definePairing(read), ...defineRange(read), type: read.oneOf('type', TYPES) ?? 'inner' }),
  traits(options) {
    const { type, fromMs, toMs, combine } = options;
    if (type === 'inner') return pairingTraits(options);
    return {
      ...pairingTraits(options),
      readsAtOnce: [0, 1].map((parameter) => [{ fn: combine, parameter }]),
      // Deadlines are stored, and who has had a partner. Both would be wrong under another range.
      schema: { options: { type, fromMs, toMs } },
    };
  },
  instrument: ({ combine }, probe) => ({ combine: probe.returning(combine) }),
  create({ type, fromMs, toMs, combine }, outlet, store) {
    const reachMs = [toMs, 0 - fromMs];
    if (type === 'inner') return innerJoin(reachMs, combine, outlet, store);
    return outerJoin(reachMs, [type !== 'right', type !== 'left'], combine, outlet, store);
  },
};

function defineRange(read: OptionReader): Pick<Join, 'fromMs' | 'toMs'> {
  const withinMs = read.optional('within', (key) => read.duration(key, 0));
  const between = read.optional('between', read.range);
  if (withinMs === undefined) {
    return between ?? read.fail("within must be given, like '5m', or else between, like ['0s', '30m'].");
  }
  return between ? read.fail('it takes within or between, not both.') : { fromMs: 0 - withinMs, toMs: withinMs };
}
