import { open } from 'node:fs/promises';

/** The first `bytes` bytes of a file, recognisable by their CRC-32. */
export interface Prefix {
  bytes: number;
  crc: number;
}

export const EMPTY_PREFIX: Prefix = { bytes: 0, crc: 0 };
const BLOCK_BYTES = 1 << 18;

export function extended(prefix: Prefix, block: Uint8Array): Prefix {
  // Fetched here so that a run without checkpoints never loads zlib.
  const { crc32 } = process.getBuiltinModule('node:zlib');
  return { bytes: prefix.bytes + block.length, crc: block.length > 0 ? crc32(block, prefix.crc) : prefix.crc };
}

/** Extends `from` by reading the file up to `bytes`, or to its end if that comes first. */
export async function prefixOf(path: string, bytes: number, from = EMPTY_PREFIX): Promise<Prefix> {
  const block = Buffer.allocUnsafe(BLOCK_BYTES);
  const file = await open(path);
  try {
    let prefix = from;
    while (prefix.bytes < bytes) {
      const { bytesRead } = await file.read(block, 0, Math.min(BLOCK_BYTES, bytes - prefix.bytes), prefix.bytes);
      if (bytesRead === 0) break;
      prefix = extended(prefix, block.subarray(0, bytesRead));
    }
    return prefix;
  } finally {
    await file.close();
  }
}

export const samePrefix = (a: Prefix, b: Prefix) => a.bytes === b.bytes && a.crc === b.crc;
