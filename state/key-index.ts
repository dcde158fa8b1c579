import type { KeyId } from '../base/keys.js';

export interface Indexed {
  readonly key: KeyId;
  /** `hashOfKey(key)`. */
  readonly hash: number;
}

const MIN_PLACES = 64;
const EMPTY = 0;
/** Nobody can choose keys that collide. Hashes are never stored, and decide no order. */
const SEED = (Math.random() * 2 ** 32) | 0;
const number = new Float64Array(1);
const halves = new Int32Array(number.buffer);

function mixed(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

/** A small integer, and never `EMPTY`. */
export function hashOfKey(key: KeyId): number {
  let hash = SEED;
  if (typeof key === 'number') {
    number[0] = key;
    if (!Number.isNaN(key)) hash = mixed(mixed(hash, halves[0]), halves[1]);
  } else {
    const text = typeof key === 'string' ? key : String(key);
    for (let at = 0; at < text.length; at++) hash = mixed(hash, text.charCodeAt(at));
  }
  return mixed(hash, 0) >>> 2 || 1;
}

/**
 * Items by key, for keys that come and go with nearly every record. A `Map` reads each stored string that it passes, and
 * each is a cache miss. This is a table of hashes with linear probing, which reads only the key that it finds.
 */
export class KeyIndex<Item extends Indexed> {
  #hashes = new Int32Array(MIN_PLACES);
  #items = new Array<Item | undefined>(MIN_PLACES).fill(undefined);
  #size = 0;

  get(key: KeyId, hash: number): Item | undefined {
    const hashes = this.#hashes;
    const mask = hashes.length - 1;
    for (let at = hash & mask; hashes[at] !== EMPTY; at = (at + 1) & mask) {
      if (hashes[at] !== hash) continue;
      const item = this.#items[at] as Item;
      if (item.key === key || Object.is(item.key, key)) return item;
    }
    return undefined;
  }

  /** Its key must be new. */
  add(item: Item): void {
    if (2 * ++this.#size > this.#hashes.length) this.#resize(2 * this.#hashes.length);
    this.#place(item, item.hash);
  }

  /** The item must be here. Those after it move back into the gap, unless that would put them before their own place. */
  delete(item: Item): void {
    const hashes = this.#hashes;
    const items = this.#items;
    const mask = hashes.length - 1;
    let gap = item.hash & mask;
    while (items[gap] !== item) gap = (gap + 1) & mask;
    for (let at = (gap + 1) & mask; hashes[at] !== EMPTY; at = (at + 1) & mask) {
      if (((at - hashes[at]) & mask) < ((at - gap) & mask)) continue;
      hashes[gap] = hashes[at];
      items[gap] = items[at];
      gap = at;
    }
    hashes[gap] = EMPTY;
    items[gap] = undefined;
    if (16 * --this.#size < hashes.length && hashes.length > MIN_PLACES) this.#resize(hashes.length / 2);
  }

  #place(item: Item, hash: number): void {
    const hashes = this.#hashes;
    const mask = hashes.length - 1;
    let at = hash & mask;
    while (hashes[at] !== EMPTY) at = (at + 1) & mask;
    hashes[at] = hash;
    this.#items[at] = item;
  }

  #resize(places: number): void {
    const hashes = this.#hashes;
    const items = this.#items;
    this.#hashes = new Int32Array(places);
    this.#items = new Array<Item | undefined>(places).fill(undefined);
    for (let at = 0; at < hashes.length; at++) if (hashes[at] !== EMPTY) this.#place(items[at] as Item, hashes[at]);
  }
}
