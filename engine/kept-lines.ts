import type { KeptJson } from '../pipeline/steps/kept.js';
import type { EpochInput } from './epoch-input.js';

class KeptLine implements KeptJson {
  declare input: EpochInput | undefined;
  declare readonly place: number;
  declare text: string;

  constructor(input: EpochInput, place: number) {
    this.input = input;
    this.place = place;
    this.text = '';
  }

  read(): string {
    if (this.input) this.text = this.input.textAt(this.place);
    this.input = undefined;
    return this.text;
  }

  release(): void {
    this.input = undefined;
  }
}

/**
 * The lines of the records that a step has kept in this epoch. Most are released before it ends, and are never copied.
 * The rest must be, because the input's memory is used again.
 */
export class KeptLines {
  #lines: KeptLine[] = [];

  keep(input: EpochInput, place: number): KeptJson {
    const line = new KeptLine(input, place);
    this.#lines.push(line);
    return line;
  }

  copyOut(): void {
    for (const line of this.#lines) line.read();
    this.#lines = [];
  }
}
