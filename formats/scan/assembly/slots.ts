import { FIRST_REF, NAN_BITS, OTHERS, SEEN, SEEN_ENTRIES } from '../layout';
import { COMMA, headOf, isSame } from './bytes';

/** Longer strings seldom repeat. */
const MAX_SEEN_BYTES = 48;

/** Where the text of the other values ends. */
export let othersEnd: i32 = OTHERS;
let nextRef = FIRST_REF;
/** Counts the calls, so that the table of strings need not be cleared for each. */
let call = 0;

export function beginBatch(): void {
  othersEnd = OTHERS;
  nextRef = FIRST_REF;
  if (++call === 0) memory.fill(SEEN, 0, 16 * SEEN_ENTRIES);
}

// @inline
export function storeRef(slot: i32, ref: i32): void {
  store<u64>(slot, (u64(NAN_BITS) << 32) | u64(ref));
}

// @inline
export function holdsRef(slot: i32, ref: i32): bool {
  return load<u64>(slot) === ((u64(NAN_BITS) << 32) | u64(ref));
}

/** Where the JSON of the next value is to be written. `endOther` completes it. */
// @inline
export function beginOther(): i32 {
  store<u8>(othersEnd, COMMA);
  return othersEnd + 1;
}

/** Returns the value's reference. */
// @inline
export function endOther(end: i32): i32 {
  othersEnd = end;
  return nextRef++;
}

/** Adds a value by its JSON text, and returns its reference. */
// @inline
export function addOther(from: i32, length: i32): i32 {
  const to = beginOther();
  for (let done = 0; done < length; done += 16) v128.store(to + done, v128.load(from + done));
  return endOther(to + length);
}

/**
 * The table's entry for the text of a string, or 0 if it is too long. Give it to `seenRef`, and then to `remember` if
 * that finds nothing. Equal strings so become one string, which saves making and hashing each.
 */
// @inline
export function entryOf(from: i32, length: i32): i32 {
  if (length > MAX_SEEN_BYTES) return 0;
  const tail = length > 8 ? load<u64>(from + length - 8) : 0;
  const hash = (headOf(from, length) ^ rotl<u64>(tail, 29)) * 0x9e3779b97f4a7c15;
  return SEEN + 16 * (i32(hash >> 48) & (SEEN_ENTRIES - 1));
}

/** 0 unless this call has seen the same text. */
// @inline
export function seenRef(entry: i32, from: i32, length: i32): i32 {
  if (entry === 0 || load<i32>(entry) !== call || load<i32>(entry, 4) !== length) return 0;
  return isSame(load<i32>(entry, 8), from, length) ? load<i32>(entry, 12) : 0;
}

// @inline
export function remember(entry: i32, from: i32, length: i32, ref: i32): i32 {
  if (entry === 0) return ref;
  store<i32>(entry, call);
  store<i32>(entry, length, 4);
  store<i32>(entry, from, 8);
  store<i32>(entry, ref, 12);
  return ref;
}
