import { type KeyId, keyIdOf } from '../base/keys.js';
import { decodeValue, encodeState } from '../base/values/codec.js';
import { noCounts } from '../pipeline/counts.js';
import { createOperator, isStateful, keyFieldsOf, type Step, tableOf } from '../pipeline/step.js';
import type { StateCell } from '../pipeline/steps/key-states.js';
import type { Item, Outlet } from '../pipeline/steps/kind.js';
import type { Cells } from '../state/cells.js';
import { KeyedStore } from '../state/store.js';

/** How much state is copied for one step in one epoch. The failures after that are taken to have had an effect. */
const MAX_COPIED_BYTES = 4 * 2 ** 20;

const statesIn = (store: KeyedStore) => store.parts.get('states') as Cells<StateCell>;

/** Tells whether a step changed its state for a record before it threw. One instance serves one epoch. */
export class EffectFinder {
  #copiedBytes = 0;

  constructor(
    private readonly step: Step,
    private readonly store: KeyedStore,
  ) {}

  /** When in doubt, it says yes. */
  changedState(item: Item, clock: number): boolean {
    const { step } = this;
    if (!isStateful(step) || tableOf(step)) return false;
    // An aggregate reads all of a record before it adds any, so only a fold can fail halfway.
    if (step.kind === 'aggregate') return step.fields.some(({ kind }) => kind === 'fold');
    if ((step.kind !== 'scan' && step.kind !== 'process') || this.#copiedBytes > MAX_COPIED_BYTES) return true;
    try {
      return this.#changesCopy(keyIdOf(item.value, keyFieldsOf(step)), item, clock);
    } catch {
      return true;
    }
  }

  /**
   * User code changes state in place, and to copy it before every call would slow every record down. So the failed call
   * is made once more, on a copy of the key's state. If it fails again and leaves the copy as it was, then whatever it
   * did the first time is harmless to repeat.
   */
  #changesCopy(key: KeyId, item: Item, clock: number): boolean {
    let [hasFailed, hasEmitted] = [false, false];
    const outlet: Outlet = {
      clock,
      counts: noCounts(),
      keyOf: () => key,
      wholeJson: () => undefined,
      stamp: () => [0],
      snapshot: (value) => value,
      firing() {},
      late() {},
      emit() {
        hasEmitted = true;
      },
      reject() {
        hasFailed = true;
      },
    };
    const scratch = new KeyedStore();
    const operator = createOperator(this.step, outlet, scratch);
    const cell = statesIn(this.store).get(key);
    const before = encodeState(cell?.state);
    this.#copiedBytes += before.length;
    if (cell) statesIn(scratch).put(key, { ...cell, state: decodeValue(before) });
    try {
      operator?.onRecord(item, 0);
    } catch {
      hasFailed = true;
    }
    const hasTimers = [...(scratch.parts.get('timers')?.entries(true) ?? [])].length > 0;
    return !hasFailed || hasEmitted || hasTimers || encodeState(statesIn(scratch).get(key)?.state) !== before;
  }
}
