import type { Random } from '../../examples/random.js';

export const FAULTS = [
  'crash before a call',
  'crash after a call',
  'lost reply',
  'resent call',
  'throttling',
  /** The call lands after its invocation has timed out, and perhaps after the retry. */
  'stalled call',
  /** A timed-out invocation is not stopped, and its container stays in use. */
  'zombie',
  'partial put',
  'reordered put',
  /** The items of one read are from different moments. */
  'torn read',
  'changed batch',
  'replay',
  'cold start',
] as const;

export type Fault = (typeof FAULTS)[number];

/** Decides when things go wrong. Each rate is a chance for each time that the fault could happen. */
export class Faults {
  readonly injected = new Map<Fault, number>();
  /** For tests of one fault: called before the dice, with the call's name. */
  force: (fault: Fault, call: string, fn: string) => boolean = () => false;

  constructor(
    readonly random: Random,
    public rates: Partial<Record<Fault, number>>,
  ) {}

  strikes(fault: Fault, call = '', fn = ''): boolean {
    const rate = this.rates[fault];
    if (!this.force(fault, call, fn) && !(rate && this.random.chance(rate))) return false;
    this.injected.set(fault, (this.injected.get(fault) ?? 0) + 1);
    return true;
  }

  shuffled<T>(items: readonly T[]): T[] {
    return items
      .map((item) => ({ item, rank: this.random.next() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ item }) => item);
  }
}
