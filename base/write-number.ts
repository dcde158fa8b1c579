const MINUS = 45;
const POINT = 46;
const ZERO = 48;
const ZEROS = 0x30303030;

/** The four digits of a number below 10,000, one in each byte, the first lowest. Without a branch or a division. */
function fourDigits(value: number): number {
  const hundreds = Math.imul(value, 5243) >> 19;
  const pairs = hundreds | ((value - Math.imul(hundreds, 100)) << 16);
  const tens = (Math.imul(pairs, 103) >> 10) & 0x000f000f;
  return tens | ((pairs - Math.imul(tens, 10)) << 8);
}

function writeFour(view: DataView, at: number, value: number): number {
  view.setInt32(at, fourDigits(value) | ZEROS, true);
  return at + 4;
}

/** Writes a number below 10^8 as eight digits. */
function writeEight(view: DataView, at: number, value: number): number {
  const high = (value / 1e4) | 0;
  return writeFour(view, writeFour(view, at, high), value - Math.imul(high, 1e4));
}

/** Writes a number below 10^8 without leading zeros. */
function writeShort(view: DataView, at: number, value: number): number {
  const high = (value / 1e4) | 0;
  const digits = fourDigits(high > 0 ? high : value);
  const significant = digits | 0x01000000;
  const zeroBits = (31 - Math.clz32(significant & -significant)) & 24;
  view.setInt32(at, (digits | ZEROS) >> zeroBits, true);
  const end = at + 4 - (zeroBits >> 3);
  return high > 0 ? writeFour(view, end, value - Math.imul(high, 1e4)) : end;
}

/**
 * Writes the JSON of a whole number below 10^15, or of a short decimal, and returns where it ends. For any other
 * number it returns `start`. It needs 24 bytes of room.
 */
export function writeNumber(view: DataView, start: number, value: number): number {
  const size = Math.abs(value);
  const whole = Math.floor(size);
  if (!(size < 1e15)) return start;
  let at = start;
  if (value < 0) view.setUint8(at++, MINUS);
  const high = (whole / 1e8) | 0;
  at = writeShort(view, at, high > 0 ? high : whole | 0);
  if (high > 0) at = writeEight(view, at, (whole - high * 1e8) | 0);
  return whole === size ? at : writeFraction(view, at, size) || start;
}

/** No two decimals of up to 15 digits share a double, so one that gives the double back is its shortest form. */
function writeFraction(view: DataView, at: number, size: number): number {
  const millionths = Math.round(size * 1e6);
  if (size >= 1e9 || millionths / 1e6 !== size) return 0;
  view.setUint8(at, POINT);
  let end = writeEight(view, at + 1, (100 * (millionths - Math.floor(size) * 1e6)) | 0);
  while (view.getUint8(end - 1) === ZERO) end--;
  return end;
}
