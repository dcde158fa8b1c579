import { FORMATS } from '../formats/registry.js';
import type { Scanner, ScanRequest } from '../formats/scan/scanner.js';
import type { LinesChunk } from './input.js';

/** The scanner for each of one source's chunks. It is kept until their format or context changes, with the file. */
export class ChunkScanners {
  #last: Pick<LinesChunk, 'format' | 'context'> | undefined;
  #scanner: Scanner | undefined;

  constructor(private readonly request: ScanRequest) {}

  of({ format, context }: Pick<LinesChunk, 'format' | 'context'>): Scanner | undefined {
    const last = this.#last;
    // A context that has come from another thread is a copy.
    const isSame = last?.context === context || JSON.stringify(last?.context) === JSON.stringify(context);
    if (last?.format !== format || !isSame) this.#scanner = FORMATS[format]?.scanner?.(this.request, context);
    this.#last = { format, context };
    return this.#scanner;
  }
}
