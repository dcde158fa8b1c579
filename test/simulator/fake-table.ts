import type { Item, ItemStore } from '../../dist/functions/ports.js';
import { atMost, LimitError, Quota, ServiceError } from './limits.js';

const MAX_ITEM_BYTES = 400 * 1024;

/** About what DynamoDB counts: names and values, with a few bytes to a number. */
export function itemBytes(key: string, { data, allocations }: Item): number {
  return Object.keys(allocations).reduce((sum, lane) => sum + 2 * (lane.length + 7), key.length + data.length + 32);
}

/** A DynamoDB table. Items are replaced, never changed, so what a caller has read stays as it was. */
export class FakeTable implements ItemStore {
  readonly items = new Map<string, Item>();
  /** Told of each write or allocation that took effect. */
  onWrite: (key: string, item: Item, allocatedTo?: string) => void = () => {};
  readonly #quotas = new Map<string, Quota>();

  constructor(private readonly nowMs: () => number) {}

  async read(keys: string[]): Promise<(Item | undefined)[]> {
    if (new Set(keys).size < keys.length) throw new LimitError('a batch names a key twice');
    return keys.map((key) => this.items.get(key));
  }

  async scan(): Promise<Map<string, Item>> {
    return new Map(this.items);
  }

  async write(key: string, expected: number, version: number, data: Uint8Array): Promise<boolean> {
    const item = this.items.get(key) ?? { version: 0, counter: 0, allocations: {} };
    if (item.version !== expected) return false;
    this.#store(key, { ...item, version, data: Buffer.from(data) });
    return true;
  }

  async remove(key: string, expected: number): Promise<boolean> {
    return this.items.get(key)?.version === expected && this.items.delete(key);
  }

  async allocateEpoch(key: string, expected: number, lane: string, version: number): Promise<number | null> {
    const item = this.items.get(key);
    if (item?.version !== expected || (item.allocations[lane]?.version ?? -1) >= version) return null;
    const counter = item.counter + 1;
    this.#store(key, { ...item, counter, allocations: { ...item.allocations, [lane]: { version, counter } } }, lane);
    return counter;
  }

  async forgetAllocation(key: string, lane: string): Promise<void> {
    const item = this.items.get(key);
    if (!item) return;
    const { [lane]: _forgotten, ...allocations } = item.allocations;
    this.#store(key, { ...item, allocations });
  }

  #store(key: string, item: Item, allocatedTo?: string): void {
    const bytes = itemBytes(key, item);
    atMost('the size of an item', bytes, MAX_ITEM_BYTES);
    const quota = this.#quotas.get(key) ?? new Quota(1000);
    const units = Math.ceil(bytes / 1024);
    if (!quota.has(units, this.nowMs())) throw new ServiceError(`the item ${key} is throttled`);
    quota.use(units);
    this.#quotas.set(key, quota);
    this.items.set(key, item);
    this.onWrite(key, item, allocatedTo);
  }
}
