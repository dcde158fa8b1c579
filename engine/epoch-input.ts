import { bufferOf } from '../base/bytes.js';
import { countBefore } from '../base/order.js';
import { LF } from '../formats/framing.js';
import { parseJson } from '../formats/json/parse.js';
import { FORMATS } from '../formats/registry.js';
import type { Chunk, LinesChunk } from '../pipeline/input.js';
import { entriesOf, type SourceReader } from '../pipeline/source.js';
import { NO_PLACE, type Row } from './position.js';

/**
 * The lines that an epoch was read from, out of which a projected row gets its whole record back. A row's `place` is
 * the offset of its line among them.
 */
export class EpochInput {
  readonly #blocks: { chunk: LinesChunk; bytes: Buffer; place: number }[] = [];

  /** `readers` has one for each source, whose counts go nowhere. */
  constructor(
    chunks: readonly Chunk[],
    private readonly readers: readonly SourceReader[],
  ) {
    let place = 0;
    for (const chunk of chunks) {
      if (chunk.kind !== 'lines') continue;
      this.#blocks.push({ chunk, bytes: bufferOf(chunk.bytes), place });
      place += chunk.bytes.length;
    }
  }

  /** Gives a projected row its whole record. Any other row is left as it is. */
  complete(row: Row): Row {
    if (row.place === NO_PLACE) return row;
    const { chunk, bytes, place } = this.#blocks[countBefore(this.#blocks, (it) => it.place <= row.place) - 1];
    const start = row.place - place;
    const end = bytes.indexOf(LF, start) + 1 || bytes.length;
    const reader = this.readers[chunk.source];
    row.place = NO_PLACE;
    if (FORMATS[chunk.format].holdsJson && !reader.reshapes) {
      row.asRead = bytes.toString('utf8', start, bytes[end - 1] === LF ? end - 1 : end);
      row.value = parseJson(row.asRead);
      return row;
    }
    const [entry] = entriesOf({ ...chunk, origin: row.origin as number, bytes: bytes.subarray(start, end) });
    const reading = reader.read(entry);
    row.asRead = undefined;
    // A `parse` that depends on the time of day may not give a record again. The projection is then all there is.
    if (reading && 'value' in reading) row.value = reading.value;
    return row;
  }
}
