import { inflateRawSync } from 'node:zlib';

const HEADER_BYTES = 9;

/** Whether stored bytes hold the text, as it is or inside any deflated container, however deeply those are nested. */
export function holdsText(stored: Uint8Array, text: string): boolean {
  const bytes = Buffer.from(stored);
  if (bytes.includes(text)) return true;
  for (let at = bytes.indexOf('SL'); at >= 0; at = bytes.indexOf('SL', at + 1)) {
    if (bytes[at + HEADER_BYTES - 1] !== 1) continue;
    let inflated: Buffer;
    try {
      inflated = inflateRawSync(bytes.subarray(at + HEADER_BYTES));
    } catch {
      continue;
    }
    if (holdsText(inflated, text)) return true;
  }
  return false;
}
