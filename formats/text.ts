import { isUtf8 } from 'node:buffer';

/** UTF-8 as text, with each byte that belongs to no character written as `\xNN`. */
export function escapedText(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  const escaped = Buffer.allocUnsafe(4 * bytes.length);
  let length = 0;
  for (let at = 0; at < bytes.length; ) {
    const size = characterSize(bytes, at);
    if (size === 0) length += escaped.write(`\\x${bytes[at++].toString(16).toUpperCase()}`, length, 'latin1');
    for (let i = 0; i < size; i++) escaped[length++] = bytes[at++];
  }
  return escaped.toString('utf8', 0, length);
}

/** 0 when no character starts there. */
function characterSize(bytes: Buffer, at: number): number {
  const lead = bytes[at];
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || (bytes[at + 1] & 0xc0) !== 0x80) return 0;
  const size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  return isUtf8(bytes.subarray(at, at + size)) ? size : 0;
}

// TextDecoder reads this encoding as Latin-1 in several Node releases. NUL stands for the five unassigned bytes.
const FROM_0X80 = '€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ';

/** Undefined when the bytes cannot be Windows-1252. */
export function windows1252Text(bytes: Buffer): string | undefined {
  if (bytes.some((byte) => FROM_0X80[byte - 0x80] === '\0')) return undefined;
  return bytes.toString('latin1').replace(/[\x80-\x9f]/g, (control) => FROM_0X80[control.charCodeAt(0) - 0x80]);
}
