import { fieldOf, isRecord } from './keys.js';

/** Stored state and frames in flight were partitioned by this number and the hash below, so neither may ever change. */
export const KEY_GROUPS = 1024;
/** The hash of a key before any field is added: FNV's offset basis. */
export const NO_FIELDS_HASH = 0x811c9dc5 | 0;
const FNV_PRIME = 0x01000193;

function hashText(text: string, seed: number): number {
  let hash = seed;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), FNV_PRIME);
  return hash;
}

/** Equal keys hash alike. What cannot be a key hashes as null does; its step will refuse it. */
function hashValue(value: unknown, seed: number): number {
  if (typeof value === 'string') return hashText(value, seed);
  if (typeof value === 'number' && (value | 0) === value) return Math.imul(seed ^ value, FNV_PRIME);
  if (value instanceof Date) return hashText(String(value.getTime()), seed);
  const isKey = typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean';
  return hashText(isKey ? String(value) : '', seed);
}

/** MurmurHash3's finalizer, so that neighbouring keys land far apart. */
function mix(value: number): number {
  let hash = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

/** The hash of a key's fields so far, with one more. */
export const hashed = (hash: number, value: unknown): number => mix(hashValue(value, hash));

export const groupOfHash = (hash: number): number => hash & (KEY_GROUPS - 1);

export function keyGroupOf(record: unknown, fields: readonly string[]): number {
  const isObject = isRecord(record);
  let hash = NO_FIELDS_HASH;
  for (let at = 0; at < fields.length; at++) hash = hashed(hash, isObject ? fieldOf(record, fields[at]) : null);
  return groupOfHash(hash);
}

/** Each lane owns one range of key groups. */
export const laneOfGroup = (group: number, lanes: number): number => ((group * lanes) / KEY_GROUPS) | 0;

export const groupsOfLane = (lane: number, lanes: number): [first: number, last: number] => [
  Math.ceil((lane * KEY_GROUPS) / lanes),
  Math.ceil(((lane + 1) * KEY_GROUPS) / lanes) - 1,
];
