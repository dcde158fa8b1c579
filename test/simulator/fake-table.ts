import type { Item, Table } from '../../dist/functions/ports.js';
import { atMost, LimitError, Quota, ServiceError } from './limits.js';

const MAX_ITEM_BYTES = 400 * 1024;

/** About what DynamoDB counts: names and values, with a few bytes to a number. */
export function itemBytes(key: string, { data, draws }: Item): number {
  return Object.keys(draws).reduce((sum, lane) => sum + 2 * (lane.length + 7), key.length + data.length + 32);
}

/** A DynamoDB table. Items are replaced, never changed, so what a caller has read stays as it was. */
export class FakeTable implements Table {
  readonly items = new Map<string, Item>();
  /** Told of each write or draw that took effect. */
  onWrite: (key: string, item: Item, drawn?: string) => void = () => {};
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
    const item = this.items.get(key) ?? { version: 0, counter: 0, draws: {} };
    if (item.version !== expected) return false;
    this.#store(key, { ...item, version, data: Buffer.from(data) });
    return true;
  }

  async remove(key: string, expected: number): Promise<boolean> {
    return this.items.get(key)?.version === expected && this.items.delete(key);
  }

  async draw(key: string, expected: number, lane: string, version: number): Promise<number | null> {
    const item = this.items.get(key);
    if (item?.version !== expected || (item.draws[lane]?.version ?? -1) >= version) return null;
    const counter = item.counter + 1;
    this.#store(key, { ...item, counter, draws: { ...item.draws, [lane]: { version, counter } } }, lane);
    return counter;
  }

  async forgetDraw(key: string, lane: string): Promise<void> {
    const item = this.items.get(key);
    if (!item) return;
    const { [lane]: _forgotten, ...draws } = item.draws;
    this.#store(key, { ...item, draws });
  }

  #store(key: string, item: Item, drawn?: string): void {
    const bytes = itemBytes(key, item);
    atMost('the size of an item', bytes, MAX_ITEM_BYTES);
    const quota = this.#quotas.get(key) ?? new Quota(1000);
    const units = Math.ceil(bytes / 1024);
    if (!quota.has(units, this.nowMs())) throw new ServiceError(`the item ${key} is throttled`);
    quota.use(units);
    this.#quotas.set(key, quota);
    this.items.set(key, item);
    this.onWrite(key, item, drawn);
  }
}
