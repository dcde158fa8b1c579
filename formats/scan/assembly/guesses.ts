import { GUESS_ENTRIES, GUESSES } from '../layout';
import { headOf } from './bytes';

// Lines mostly have the same members in the same order, so the scanner remembers which name followed which. One
// comparison then does for checking a name, finding its end and looking up its node.

/** The offsets in a guess. It starts with the member's bytes, from the opening quote to the colon. */
const LENGTH = 16;
const NODE = 20;
const PARENT = 24;
const NEXT = 28;
const BYTES = 32;

/** A guess refers to the settings, which may be another scanner's by the next call. */
export function forgetGuesses(): void {
  memory.fill(GUESSES, 0xff, BYTES * GUESS_ENTRIES);
}

// @inline
export function isRight(guess: i32, quote: i32, parent: i32): bool {
  const same = ctz(~i8x16.bitmask(i8x16.eq(v128.load(quote), v128.load(guess))));
  return same >= load<i32>(guess, LENGTH) && load<i32>(guess, PARENT) === parent;
}

// @inline
export function guessedLength(guess: i32): i32 {
  return load<i32>(guess, LENGTH);
}

// @inline
export function guessedNode(guess: i32): i32 {
  return load<i32>(guess, NODE);
}

// @inline
export function nextGuess(guess: i32): i32 {
  return load<i32>(guess, NEXT);
}

/** A member longer than 16 bytes is never guessed right, but it still leads to the guess after it. */
// @inline
export function correct(guess: i32, quote: i32, length: i32, parent: i32, node: i32): void {
  const hash = i32(((headOf(quote + 1, length - 1) + u64(length + parent)) * 0x9e3779b97f4a7c15) >> 40);
  v128.store(guess, v128.load(quote));
  store<i32>(guess, length, LENGTH);
  store<i32>(guess, node, NODE);
  store<i32>(guess, parent, PARENT);
  store<i32>(guess, GUESSES + BYTES * (hash & (GUESS_ENTRIES - 1)), NEXT);
}
