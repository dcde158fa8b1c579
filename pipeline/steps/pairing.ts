import { settled } from './checks.js';
import { type Kept, wholeOf } from './kept.js';
import { type Item, LATE, type Names, OUT, type Outlet, type Traits, WHOLE_RECORD } from './kind.js';
import { isNames, type OptionReader } from './option-reader.js';

/** The options that `join` and `lookup` share. */
export interface Pairing {
  /** The key fields of the left input and of the right one, equally many. */
  on: readonly [Names, Names];
  combine: (left: unknown, right: unknown) => unknown;
}

export function definePairing(read: OptionReader): Pairing {
  const on = read.take<Record<string, unknown>>('on', 'field names, or { left, right }', (it) => it !== undefined);
  for (const given of [on, on?.left, on?.right]) read.refuseFunction('on', given);
  const [left, right] = (isNames(on) ? [on, on] : [on?.left, on?.right]).map((side) => [side].flat() as string[]);
  if (!isNames(left) || !isNames(right) || left.length === 0 || left.length !== right.length) {
    read.fail('on must be field names, or { left, right } with equally many on each side.');
  }
  for (const name of [...left, ...right]) read.field('on', name);
  return { on: [left, right], combine: read.fn('combine') };
}

export const pairingTraits = ({ on }: Pairing): Traits => ({
  keys: on,
  selectivity: 'any',
  clockGrain: 0,
  reads: [WHOLE_RECORD],
  storesRecords: true,
  ports: [OUT, LATE],
  passesOn: [LATE],
  needsEventTime: 'compares times',
});

/** Gives what `combine` makes of the record at `slot` and its partner, if any. If it throws, the record is to blame. */
export function emitPair(
  outlet: Outlet,
  combine: Pairing['combine'],
  record: Kept & Pick<Item, 'origin'>,
  slot: number,
  partner: unknown,
  time: number,
): void {
  const { value, origin } = record;
  try {
    outlet.emit(outlet.snapshot(settled(slot === 0 ? combine(value, partner) : combine(partner, value))), time, origin);
  } catch (thrown) {
    outlet.reject(thrown, wholeOf(record), origin);
  }
}
