import { ByteQueue } from './byte-queue.js';
import type { Framer, Piece } from './format.js';

export const LF = 0x0a;
export const CR = 0x0d;

/** `push(...more)` would overflow the stack on a long list. */
export function addAll(pieces: Piece[], more: readonly Piece[]): void {
  for (const piece of more) pieces.push(piece);
}

export const frameAll = (framer: Framer, bytes: Buffer): Piece[] => framer.push(bytes).concat(framer.end());

/** Holds the first bytes back until `choose` can tell from them which framer reads the input. */
export function sniffing(choose: (start: Buffer, ended: boolean) => Framer | undefined): Framer {
  const held = new ByteQueue();
  let chosen: Framer | undefined;
  const offer = (ended: boolean) => {
    chosen = choose(held.bytes, ended);
    return chosen?.push(held.bytes) ?? [];
  };
  return {
    push(bytes) {
      if (chosen) return chosen.push(bytes);
      held.add(bytes);
      return offer(false);
    },
    end: (damage) => (chosen ? [] : offer(true)).concat(chosen?.end(damage) ?? []),
  };
}
