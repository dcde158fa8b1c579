import { gunzipSync } from 'node:zlib';
import { UsageError } from '../../base/errors.js';
import { FORMATS, type FormatName } from '../../formats/registry.js';

/** A Kinesis record holds 1 MiB with its partition key, which is at most 256 characters of up to 4 bytes. */
const MAX_RECORD_BYTES = 1024 * 1024 - 1024;

/** A request that is answered with an error status. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly headers: Record<string, string> = {},
  ) {
    super(message);
  }
}

export type Body = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** The body as text. `maxBytes` bounds it both as sent and as decompressed. */
export async function readText(body: Body, encoding: string | undefined, maxBytes: number): Promise<string> {
  const tooLarge = () => new Refusal(413, `The body is over ${maxBytes} bytes. Send it as several requests.`);
  const coding = (encoding ?? 'identity').toLowerCase();
  if (coding !== 'identity' && coding !== 'gzip') {
    throw new Refusal(415, 'That Content-Encoding is not supported. Send the body plain, or with gzip.');
  }
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const piece of body) {
    size += piece.length;
    if (size > maxBytes) throw tooLarge();
    pieces.push(piece);
  }
  const sent = Buffer.concat(pieces);
  try {
    const plain = coding === 'gzip' ? gunzipSync(sent, { maxOutputLength: maxBytes }) : sent;
    return new TextDecoder('utf-8', { fatal: true }).decode(plain);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge();
    throw new Refusal(400, `The body cannot be read as ${coding === 'gzip' ? 'gzipped ' : ''}UTF-8.`);
  }
}

/** The pieces of a body that must each stay in one Kinesis record. */
function piecesOf(text: string, format: FormatName): string[] {
  try {
    return FORMATS[format].splitBody?.(text) ?? [text.replace(/\n$/, '')];
  } catch (error) {
    throw error instanceof UsageError ? new Refusal(400, error.message) : error;
  }
}

/** The body as the fewest Kinesis records that hold it, in order. */
export function packRecords(text: string, format: FormatName): Uint8Array[] {
  if (text.trim() === '') throw new Refusal(400, 'The body is empty. Send at least one record.');
  const records: string[][] = [];
  let room = 0;
  for (const piece of piecesOf(text, format)) {
    const size = Buffer.byteLength(piece) + 1;
    if (size > MAX_RECORD_BYTES) {
      const what = FORMATS[format].splitBody ? 'One record' : `A ${format.toUpperCase()} body`;
      throw new Refusal(413, `${what} can be at most ${MAX_RECORD_BYTES} bytes, and this one is ${size}.`);
    }
    if (size > room) {
      records.push([]);
      room = MAX_RECORD_BYTES;
    }
    records[records.length - 1].push(piece);
    room -= size;
  }
  return records.map((pieces) => Buffer.from(`${pieces.join('\n')}\n`));
}
