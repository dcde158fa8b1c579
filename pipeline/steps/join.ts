import { hasNullField } from '../../base/keys.js';
import { compareOrders, type Order } from '../../base/order.js';
import { settled } from './checks.js';
import type { StepKind } from './kind.js';
import { definePairing, type Pairing, pairingTraits } from './pairing.js';

type Waiting = [time: number, arrival: Order, record: unknown];

const byArrival = (a: Waiting, b: Waiting) => compareOrders(a[1], b[1]);

export const join: StepKind<Pairing & { withinMs: number }> = {
  define: (read) => ({ ...definePairing(read), withinMs: read.duration('within', 0) }),
  traits: pairingTraits,
  instrument: ({ combine }, probe) => ({ combine: probe.returning(combine) }),
  create({ withinMs, combine }, outlet, store) {
    const sides = ['left', 'right'].map((name) => store.lists<Waiting>(name, { dueAfterMs: withinMs }));
    // A partner that came on time would be further away than `within`.
    const hasExpired = ([time]: Waiting) => time + withinMs < outlet.clock;

    return {
      many: true,
      onRecord(item, slot) {
        const { value, time, origin } = item;
        const key = outlet.keyOf(value, slot);
        if (time < outlet.clock) return outlet.late(item);
        if (hasNullField(key)) return;
        sides[slot].insert(key, [time, outlet.stamp(), value]);
        const partners = sides[1 - slot].get(key)?.between(
          (other) => time - other > withinMs,
          (other) => other - time > withinMs,
        );
        for (const [partnerTime, , partner] of partners?.sort(byArrival) ?? []) {
          try {
            const pair = settled(slot === 0 ? combine(value, partner) : combine(partner, value));
            outlet.emit(outlet.snapshot(pair), Math.max(time, partnerTime), origin);
          } catch (thrown) {
            outlet.reject(thrown, value, origin);
          }
        }
      },
      advance() {
        for (const side of sides) {
          for (let keys = side.takeDue(outlet.clock, 'passed'); keys; keys = side.takeDue(outlet.clock, 'passed')) {
            for (const key of keys) side.removeWhile(key, hasExpired);
          }
        }
      },
    };
  },
};
