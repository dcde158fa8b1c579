import { messageOf } from '../base/errors.js';
import { fieldOf } from '../base/keys.js';
import { quoted } from '../base/words.js';
import type { Entry } from './input.js';
import { DEFAULT_RULES } from './rules.js';
import { isList, SourceReader } from './source.js';
import type { Step } from './step.js';
import type { TableChange } from './table-change.js';

/** Finds a snapshot that has rows but no usable one, as after a field was renamed. It would empty the table. */
export class SnapshotCheck {
  /** Why the entries so far must not replace the table's rows, as a sentence. */
  refusal: string | undefined;
  readonly #reader: SourceReader;
  readonly #key: readonly string[];
  #hasRow = false;

  constructor(table: Step<'source'>) {
    this.#reader = new SourceReader(table, DEFAULT_RULES);
    this.#key = table.table?.key ?? [];
  }

  async see(entry: Entry): Promise<void> {
    if (this.#hasRow) return;
    const readings = await this.#reader.read(entry);
    for (const reading of isList(readings) ? readings : [readings]) {
      if ('thrown' in reading) {
        this.refusal ??= `every row is refused, as at line ${entry.origin}: ${messageOf(reading.thrown)}.`;
      } else if (this.#isUsable(reading.value as TableChange)) this.#hasRow = true;
      else this.refusal ??= `no row has the key ${quoted(this.#key)}.`;
    }
    if (this.#hasRow) this.refusal = undefined;
  }

  #isUsable(change: TableChange): boolean {
    return 'row' in change && this.#key.some((field) => (fieldOf(Object(change.row), field) ?? null) !== null);
  }
}
