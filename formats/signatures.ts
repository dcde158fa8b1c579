const ANY = -1;
const TEXT = -2;
const ascii = (text: string) => [...Buffer.from(text)];

/** How each kind of content starts. The first match counts. */
const SIGNATURES = [
  { kind: 'gzip', start: [0x1f, 0x8b] },
  { kind: 'KPL', start: [0xf3, 0x89, 0x9a, 0xc2] },
  { kind: 'UTF-32', start: [0xff, 0xfe, 0, 0] },
  { kind: 'UTF-32', start: [0, 0, 0xfe, 0xff] },
  { kind: 'UTF-8', start: [0xef, 0xbb, 0xbf] },
  { kind: 'UTF-16LE', start: [0xff, 0xfe] },
  { kind: 'UTF-16BE', start: [0xfe, 0xff] },
  { kind: 'UTF-16LE', start: [TEXT, 0, TEXT, 0] },
  { kind: 'UTF-16BE', start: [0, TEXT, 0, TEXT] },
  { kind: 'zip or Excel', start: [...ascii('PK'), 3, 4] },
  { kind: 'Excel', start: [0xd0, 0xcf, 0x11, 0xe0] },
  { kind: 'Parquet', start: [...ascii('PAR1'), 0x15] },
  { kind: 'Zstandard', start: [0x28, 0xb5, 0x2f, 0xfd] },
  { kind: 'xz', start: [0xfd, ...ascii('7zXZ')] },
  { kind: 'bzip2', start: [...ascii('BZh'), ANY, ...ascii('1AY&SY')] },
] as const;

export type ContentKind = (typeof SIGNATURES)[number]['kind'] | 'unmarked';

const fits = (byte: number, wanted: number) => wanted === ANY || (wanted === TEXT ? byte !== 0 : byte === wanted);

/** What the first bytes say the content is; undefined while more of them could change the answer. */
export function contentKind(bytes: Uint8Array, ended: true): ContentKind;
export function contentKind(bytes: Uint8Array, ended: boolean): ContentKind | undefined;
export function contentKind(bytes: Uint8Array, ended: boolean): ContentKind | undefined {
  for (const { kind, start } of SIGNATURES) {
    if (!start.every((wanted, at) => at >= bytes.length || fits(bytes[at], wanted))) continue;
    if (bytes.length >= start.length) return kind;
    if (!ended) return undefined;
  }
  return 'unmarked';
}
