import { fstatSync, readSync, statSync } from 'node:fs';

/** How much of the start, and of the end, of what has been read is compared with the file again. */
const COMPARED_BYTES = 64 * 1024;

/**
 * Notices when a followed file is changed in any way but by appending. Its size and times cannot tell an append from
 * an overwrite that leaves it longer, so its content is compared.
 */
export class FollowedFile {
  readonly #scratch = Buffer.allocUnsafeSlow(COMPARED_BYTES);
  #head = Buffer.alloc(0);
  #tail = Buffer.alloc(0);
  #position = 0;
  #size = 0;

  constructor(
    private readonly path: string,
    private readonly fd: number,
  ) {}

  /**
   * Throws unless `block`, which may be empty, continues the blocks before it. The check comes after the read, because
   * the file could be overwritten between an earlier check and the read.
   */
  check(block: Buffer): void {
    const { size, ino } = fstatSync(this.fd);
    if (size < Math.max(this.#size, this.#position + block.length)) {
      throw new Error('it became shorter while it was followed. Only append to it.');
    }
    this.#size = size;
    if (!this.#holds(this.#head, 0) || !this.#holds(this.#tail, this.#position - this.#tail.length)) {
      throw new Error('it was overwritten while it was followed. Only append to it.');
    }
    if (block.length > 0) this.#remember(block);
    else if (size === this.#position && statSync(this.path, { throwIfNoEntry: false })?.ino !== ino) {
      throw new Error('it was moved or replaced while it was followed. For rotated logs, pipe in `tail -F`.');
    }
  }

  #holds(bytes: Buffer, position: number): boolean {
    return bytes.equals(this.#scratch.subarray(0, readSync(this.fd, this.#scratch, 0, bytes.length, position)));
  }

  #remember(block: Buffer): void {
    const room = COMPARED_BYTES - this.#head.length;
    if (room > 0) this.#head = Buffer.concat([this.#head, block.subarray(0, room)]);
    this.#tail = Buffer.concat([this.#tail, block.subarray(-COMPARED_BYTES)]).subarray(-COMPARED_BYTES);
    this.#position += block.length;
  }
}
