import { REF_FALSE, REF_NULL, REF_TRUE } from '../layout';
import { BACKSLASH, byteAt, COMMA, headOf, MINUS, POINT, QUOTE, SPACE, ZERO } from './bytes';
import { countDigits, decimalValue, MAX_EXACT_DIGITS, wholeValue } from './numbers';
import { addOther, beginOther, endOther, entryOf, othersEnd, remember, seenRef, storeRef } from './slots';

// Each reader takes the text of a cell, without the quotes around it, and returns false to decline the row. They read
// the common spellings among those of formats/csv/typed-cells.ts. When `slot` is 0, the cell is only checked.

const TAB = 9;
const PLUS = 43;
const NINE = 57;
const LETTER_E = 101;
const LETTER_T = 116;
const LOWER_CASE: u64 = 0x2020202020202020;
const TRUE: u64 = 0x2020202065757274;
const FALSE: u64 = 0x20202065736c6166;
const YES: u64 = 0x2020202020736579;
const NO: u64 = 0x2020202020206f6e;
/** With an exponent of two digits, a number this long is still finite. */
const MAX_NUMBER_BYTES = 100;

/** With `doubtsPoint`, a number such as 1.234 is declined. */
// @inline
export function readNumber(from: i32, to: i32, slot: i32, takesComma: bool, doubtsPoint: bool): bool {
  const digits = from + i32(byteAt(from) === MINUS || byteAt(from) === PLUS);
  const whole = countDigits(digits);
  const mark = digits + whole;
  if (whole === 0) return false;
  let fraction = 0;
  let at = mark;
  if (at < to && (byteAt(at) === POINT || (takesComma && byteAt(at) === COMMA))) {
    fraction = countDigits(at + 1);
    const mayMarkThousands = fraction === 3 && whole <= 3 && byteAt(at) === POINT && byteAt(digits) !== ZERO;
    if (fraction === 0 || (doubtsPoint && mayMarkThousands)) return false;
    at += fraction + 1;
  }
  if (at !== to || whole + fraction > MAX_EXACT_DIGITS) return readLongNumber(from, digits, mark, at, to, slot);
  if (slot === 0) return true;
  const size = fraction === 0 ? wholeValue(digits, whole) : decimalValue(digits, whole, fraction);
  store<f64>(slot, byteAt(from) === MINUS ? -size : size);
  return true;
}

/** Leaves a number with many digits or an exponent to the JSON parser. Its digits end at `exponent`. */
function readLongNumber(from: i32, digits: i32, mark: i32, exponent: i32, to: i32, slot: i32): bool {
  const whole = mark - digits;
  if (byteAt(from) === PLUS || (byteAt(digits) === ZERO && whole > 1) || to - from > MAX_NUMBER_BYTES) return false;
  // 2^53 itself is a bigint in CSV, but not in JSON.
  if (mark === to && whole === 16 && byteAt(digits) === NINE) return false;
  if (exponent !== to) {
    const power = exponent + (byteAt(exponent + 1) === MINUS || byteAt(exponent + 1) === PLUS ? 2 : 1);
    const count = countDigits(power);
    if ((byteAt(exponent) | 32) !== LETTER_E || count === 0 || count > 2 || power + count !== to) return false;
  }
  if (slot === 0) return true;
  storeRef(slot, addOther(from, to - from));
  if (mark < exponent) store<u8>(othersEnd - (to - mark), POINT);
  return true;
}

export function readBoolean(from: i32, to: i32, slot: i32): bool {
  const length = to - from;
  const head = headOf(from, length);
  const word = head | LOWER_CASE;
  const isTrue =
    (length === 1 && head === ZERO + 1) || (length === 4 && word === TRUE) || (length === 3 && word === YES);
  const isFalse = (length === 1 && head === ZERO) || (length === 5 && word === FALSE) || (length === 2 && word === NO);
  if (slot !== 0) storeRef(slot, isTrue ? REF_TRUE : REF_FALSE);
  return isTrue || isFalse;
}

/** Reads a number or a boolean that may have spaces around it, or be empty. */
export function readSpaced(start: i32, end: i32, slot: i32, isNumber: bool, takesComma: bool, doubtsPoint: bool): bool {
  let from = start;
  let to = end;
  while (from < to && byteAt(from) === SPACE) from++;
  while (from < to && byteAt(to - 1) === SPACE) to--;
  if (from < to) return isNumber ? readNumber(from, to, slot, takesComma, doubtsPoint) : readBoolean(from, to, slot);
  if (slot !== 0) storeRef(slot, REF_NULL);
  return true;
}

// @inline
export function readString(from: i32, to: i32, slot: i32): bool {
  const length = to - from;
  const entry = entryOf(from, length);
  let ref = seenRef(entry, from, length);
  if (ref === 0) {
    const end = writeJson(from, to, beginOther());
    if (end === 0) return false;
    ref = remember(entry, from, length, endOther(end));
  }
  storeRef(slot, ref);
  return true;
}

/** Returns the end of the JSON, or 0 for a control character other than a tab. Any quote in the cell is doubled. */
function writeJson(from: i32, to: i32, target: i32): i32 {
  store<u8>(target, QUOTE);
  let out = target + 1;
  for (let at = from; at < to; ) {
    const bytes = v128.load(at);
    const isSpecial = v128.or(i8x16.eq(bytes, i8x16.splat(i8(QUOTE))), i8x16.eq(bytes, i8x16.splat(i8(BACKSLASH))));
    const stops = i8x16.bitmask(v128.or(isSpecial, i8x16.lt_u(bytes, i8x16.splat(i8(SPACE)))));
    const plain = min(ctz(stops | 0x10000), to - at);
    v128.store(out, bytes);
    out += plain;
    at += plain;
    if (plain === 16 || at === to) continue;
    const byte = byteAt(at);
    if (byte < SPACE && byte !== TAB) return 0;
    store<u8>(out, BACKSLASH);
    store<u8>(out, byte === TAB ? LETTER_T : byte, 1);
    out += 2;
    at += byte === QUOTE ? 2 : 1;
  }
  store<u8>(out, QUOTE);
  return out + 1;
}
