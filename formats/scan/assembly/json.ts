import {
  ENDS,
  GUESSES,
  INPUT,
  NODE_CHILD,
  NODE_FILTER,
  NODE_HEAD,
  NODE_LENGTH,
  NODE_NAME,
  NODE_NEXT,
  NODE_ROLE,
  NODE_SLOT,
  REF_FALSE,
  REF_NESTED,
  REF_NULL,
  REF_TRUE,
  REF_UNDEFINED,
  ROLE_TIME,
  ROLE_VALUE,
  SETTINGS,
  SLOTS,
} from '../layout';
import { afterLine, BACKSLASH, byteAt, COMMA, headOf, isSame, LF, MINUS, POINT, QUOTE, SPACE, ZERO } from './bytes';
import { correct, forgetGuesses, guessedLength, guessedNode, isRight, nextGuess } from './guesses';
import { countDigits, decimalValue, MAX_EXACT_DIGITS, wholeValue } from './numbers';
import { addOther, beginBatch, entryOf, holdsRef, remember, seenRef, storeRef } from './slots';
import { isoTime } from './time';

// Every function here returns the offset after what it read, or 0 to decline the line. None checks for the end of the
// input, because that is an LF, at which they all stop.

const COLON = 58;
const CLOSE_ARRAY = 93;
const OPEN_OBJECT = 123;
const CLOSE_OBJECT = 125;
const TRUE = 0x65757274;
const ALSE = 0x65736c61;
const NULL = 0x6c6c756e;
const MAX_DEPTH = 32;

/** The slots of the current line, and the last of them. */
let slots: i32 = 0;
let timeSlot: i32 = 0;
/** Whether a line is declined unless it has just the wanted members, in their order. */
let isExact = false;
let hasEscape = false;
/** What the next member's name is likely to be. */
let guess: i32 = 0;

function skipSpace(from: i32): i32 {
  let at = from;
  while (byteAt(at) === SPACE || byteAt(at) === 9 || byteAt(at) === 13) at++;
  return at;
}

// @inline
function nextToken(at: i32): i32 {
  if (byteAt(at) > SPACE) return at;
  return byteAt(at) === SPACE && byteAt(at + 1) > SPACE ? at + 1 : skipSpace(at);
}

/** A bit for each quote, backslash or control character among 16 bytes. */
// @inline
function stopsAt(at: i32): i32 {
  const bytes = v128.load(at);
  // Flipping one bit moves the quote next to the control characters, so that one comparison finds them all.
  const flipped = v128.xor(bytes, i8x16.splat(2));
  const isLow = i8x16.eq(i8x16.min_u(flipped, i8x16.splat(i8(SPACE))), flipped);
  return i8x16.bitmask(v128.or(isLow, i8x16.eq(bytes, i8x16.splat(i8(BACKSLASH)))));
}

function isHex(byte: i32): bool {
  return u32(byte - ZERO) <= 9 || u32((byte | 32) - 97) <= 5;
}

/** `at` is just after a backslash. */
function skipEscape(at: i32): i32 {
  hasEscape = true;
  const byte = byteAt(at);
  if (byte === 117) {
    return isHex(byteAt(at + 1)) && isHex(byteAt(at + 2)) && isHex(byteAt(at + 3)) && isHex(byteAt(at + 4))
      ? at + 5
      : 0;
  }
  // The letters are b, f, n, r and t.
  const isLetter = byte === 98 || byte === 102 || byte === 110 || byte === 114 || byte === 116;
  return isLetter || byte === QUOTE || byte === BACKSLASH || byte === 47 ? at + 1 : 0;
}

// @inline
function skipString(quote: i32): i32 {
  let at = quote + 1;
  do {
    const stops = stopsAt(at);
    if (stops === 0) at += 16;
    else {
      at += ctz(stops);
      if (byteAt(at) === QUOTE) return at + 1;
      at = byteAt(at) === BACKSLASH ? skipEscape(at + 1) : 0;
    }
  } while (at !== 0);
  return 0;
}

/** Stores the number too, unless `slot` is 0. */
// @inline
function readNumber(from: i32, slot: i32): i32 {
  const digits = from + i32(byteAt(from) === MINUS);
  const whole = countDigits(digits);
  if (whole === 0 || (byteAt(digits) === ZERO && whole > 1)) return 0;
  let at = digits + whole;
  let fraction = 0;
  if (byteAt(at) === POINT) {
    fraction = countDigits(at + 1);
    if (fraction === 0) return 0;
    at += fraction + 1;
  }
  let isExactlyRead = whole + fraction <= MAX_EXACT_DIGITS;
  if ((byteAt(at) | 32) === 101) {
    at += byteAt(at + 1) === MINUS || byteAt(at + 1) === 43 ? 2 : 1;
    const exponent = countDigits(at);
    if (exponent === 0) return 0;
    at += exponent;
    isExactlyRead = false;
  }
  if (slot === 0) return at;
  if (isExactlyRead) {
    const size = fraction === 0 ? wholeValue(digits, whole) : decimalValue(digits, whole, fraction);
    store<f64>(slot, digits > from ? -size : size);
  } else storeRef(slot, addOther(from, at - from));
  return at;
}

/** Reads `true`, `false` or `null`. */
function readWord(at: i32, slot: i32): i32 {
  const isFalse = byteAt(at) === 102 && load<u32>(at + 1) === ALSE;
  if (!isFalse && load<u32>(at) !== TRUE && load<u32>(at) !== NULL) return 0;
  if (slot !== 0) storeRef(slot, isFalse ? REF_FALSE : load<u32>(at) === TRUE ? REF_TRUE : REF_NULL);
  return at + 4 + i32(isFalse);
}

function storeString(from: i32, to: i32, node: i32, slot: i32): void {
  const role = load<i32>(node, NODE_ROLE);
  if (role !== ROLE_VALUE) {
    const time = isoTime(from + 1, to - 1);
    store<f64>(timeSlot, time);
    if (role === ROLE_TIME && !isNaN(time)) return;
  }
  const length = to - from;
  const entry = entryOf(from, length);
  const seen = seenRef(entry, from, length);
  storeRef(slot, seen !== 0 ? seen : remember(entry, from, length, addOther(from, length)));
}

/** Reads an array or an object. */
function readContainer(from: i32, node: i32, slot: i32, depth: i32): i32 {
  if (depth === MAX_DEPTH) return 0;
  const isObject = byteAt(from) === OPEN_OBJECT;
  if (isObject && node !== 0 && load<i32>(node, NODE_CHILD) !== 0) {
    storeRef(slot, REF_NESTED);
    return readObject(from, node, depth + 1);
  }
  const to = isObject ? readObject(from, 0, depth + 1) : skipArray(from, depth + 1);
  if (to !== 0 && slot !== 0) storeRef(slot, addOther(from, to - from));
  return to;
}

/** Stores the value in the slot of `node`, unless that is 0. */
// @inline
function readValue(from: i32, node: i32, depth: i32): i32 {
  let slot: i32 = 0;
  if (node !== 0) {
    slot = slots + load<i32>(node, NODE_SLOT);
    // The second member of one name replaces all of the first, which is left to the plain decoder.
    if (!holdsRef(slot, REF_UNDEFINED) || (load<i32>(node, NODE_ROLE) !== ROLE_VALUE && !isNaN(load<f64>(timeSlot)))) {
      return 0;
    }
  }
  const first = byteAt(from);
  if (first === QUOTE) {
    const to = skipString(from);
    if (to !== 0 && node !== 0) storeString(from, to, node, slot);
    return to;
  }
  if (first < COLON) return readNumber(from, slot);
  return (first | 32) === OPEN_OBJECT ? readContainer(from, node, slot, depth) : readWord(from, slot);
}

function skipArray(open: i32, depth: i32): i32 {
  let at = nextToken(open + 1);
  if (byteAt(at) === CLOSE_ARRAY) return at + 1;
  for (at = readValue(at, 0, depth); at !== 0; at = readValue(nextToken(at + 1), 0, depth)) {
    at = nextToken(at);
    if (byteAt(at) !== COMMA) return byteAt(at) === CLOSE_ARRAY ? at + 1 : 0;
  }
  return 0;
}

/** The node with this name among `first` and its siblings, or 0. */
// @inline
function find(first: i32, name: i32, length: i32): i32 {
  const head = headOf(name, length);
  let node = first;
  do {
    if (load<u64>(node, NODE_HEAD) === head && load<i32>(node, NODE_LENGTH) === length) {
      if (length <= 8 || isSame(load<i32>(node, NODE_NAME), name, length)) return node;
    }
    node = load<i32>(node, NODE_NEXT);
  } while (node !== first);
  return 0;
}

/** Stores the members that are children of `parent`, which may be 0. */
function readObject(open: i32, parent: i32, depth: i32): i32 {
  const filter = parent === 0 ? 0 : load<u64>(parent, NODE_FILTER);
  const first = parent === 0 ? 0 : load<i32>(parent, NODE_CHILD);
  const mustMatch = isExact && parent !== 0;
  // Members mostly come in the same order, so each search starts after the last one found.
  let expected = first;
  let at = nextToken(open + 1);
  if (byteAt(at) === CLOSE_OBJECT) return mustMatch ? 0 : at + 1;
  while (byteAt(at) === QUOTE) {
    const quote = at;
    let node = guessedNode(guess);
    if (isRight(guess, quote, parent)) at += guessedLength(guess);
    else {
      hasEscape = false;
      at = skipString(quote);
      // A name with an escape could spell one that is wanted.
      if (at === 0 || (hasEscape && parent !== 0)) return 0;
      const length = at - quote - 2;
      node = (filter >> u64(length + byteAt(quote + 1))) & 1 ? find(expected, quote + 1, length) : 0;
      at = nextToken(at);
      if (byteAt(at++) !== COLON) return 0;
      correct(guess, quote, at - quote, parent, node);
    }
    guess = nextGuess(guess);
    if (mustMatch && node !== expected) return 0;
    if (node !== 0) expected = load<i32>(node, NODE_NEXT);
    at = readValue(nextToken(at), node, depth);
    if (at === 0) return 0;
    if (byteAt(at) !== COMMA) {
      at = nextToken(at);
      if (byteAt(at) !== COMMA) return byteAt(at) === CLOSE_OBJECT && (!mustMatch || expected === first) ? at + 1 : 0;
    }
    at = nextToken(at + 1);
  }
  return 0;
}

/** Scans lines that are each one JSON object, and returns how many it went through. Each gets `width` slots. */
export function scanJson(length: i32, mostLines: i32, width: i32, exact: bool): i32 {
  beginBatch();
  forgetGuesses();
  isExact = exact;
  let count = 0;
  for (let at = INPUT; at < INPUT + length && count < mostLines; count++) {
    guess = GUESSES;
    slots = SLOTS + 8 * width * count;
    timeSlot = slots + 8 * (width - 1);
    for (let slot = slots; slot <= timeSlot; slot += 8) storeRef(slot, REF_UNDEFINED);
    let end = byteAt(at) === OPEN_OBJECT ? readObject(at, SETTINGS, 1) : 0;
    if (end !== 0) end = nextToken(end);
    const isRead = end !== 0 && byteAt(end) === LF;
    at = isRead ? end + 1 : afterLine(at);
    store<i32>(ENDS + 4 * count, isRead ? at - INPUT : INPUT - at);
  }
  return count;
}
