import type { KeyId } from '../keys.js';

/** An operator's state: a cell per key, in numbered parts such as one per window. Every cell is a value. */
export class Table<Cell> {
  readonly parts = new Map<number, Map<KeyId, Cell>>();
  /** The keys touched since the last save, by part; null for a dropped part. Tracked once something was saved. */
  changes: Map<number, Set<KeyId> | null> | undefined;

  /** The cells of a part, which is made if need be. Whoever changes one must `touch` it. */
  part(part = 0): Map<KeyId, Cell> {
    let cells = this.parts.get(part);
    if (!cells) {
      cells = new Map();
      this.parts.set(part, cells);
    }
    return cells;
  }

  touch(id: KeyId, part = 0): void {
    if (!this.changes) return;
    const touched = this.changes.get(part);
    if (touched) touched.add(id);
    else this.changes.set(part, new Set([id]));
  }

  /** For good: a dropped part is never used again. */
  drop(part: number): void {
    this.parts.delete(part);
    this.changes?.set(part, null);
  }
}
