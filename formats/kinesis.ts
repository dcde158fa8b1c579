import { isUtf8 } from 'node:buffer';
import { gunzipSync } from 'node:zlib';
import kpl from 'aws-kinesis-agg';
import { messageOf } from '../base/errors.js';
import type { Graph } from '../pipeline/graph.js';
import type { Entry } from '../pipeline/input.js';
import type { Step } from '../pipeline/step.js';
import { CsvDecoder } from './csv/decoder.js';
import type { Decoder, Piece } from './decoder.js';
import { decodingText } from './encoding.js';
import { INDENTED } from './json/decoder.js';
import { BLOCK_BYTES, isJson, splitJson, validValuesIn } from './json/splitter.js';
import { MAX_UNPACKED_BYTES, MAX_UNPACKED_LINES, MAX_WRAPPERS, MIB } from './limits.js';
import { countLines, LineDecoder } from './lines.js';
import { contentKind } from './signatures.js';

const OPEN_BRACE = 0x7b;
const FINAL_LINE_END = /\r?\n$/;

/**
 * The raw values in one Kinesis record, in order, all with the record's origin. Never throws: what cannot be
 * unpacked is an unreadable entry holding those bytes as base64. `graph` lets CSV headers match later steps' fields.
 */
export function entriesOfRecord(
  source: Step<'source'>,
  data: Uint8Array,
  origin: string,
  arrivalMs: number,
  graph?: Graph,
): Entry[] {
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  const entries = new Unpacker(source, graph).unpack(bytes, 0);
  for (const entry of entries) {
    entry.origin = origin;
    entry.arrivalMs = arrivalMs;
  }
  return entries;
}

interface LogBatch {
  messageType: string;
  logGroup: string;
  logStream: string;
  logEvents: { id: string; timestamp: number; message: string }[];
}

/** Unpacks one record, within one allowance for all of its layers. */
class Unpacker {
  #bytesLeft = MAX_UNPACKED_BYTES;
  #linesLeft = MAX_UNPACKED_LINES;

  constructor(
    private readonly source: Step<'source'>,
    private readonly graph?: Graph,
  ) {}

  unpack(bytes: Buffer, wrappers: number): Entry[] {
    try {
      const kind = bytes[0] === OPEN_BRACE ? 'unmarked' : contentKind(bytes, true);
      if (kind !== 'gzip' && kind !== 'KPL') return (wrappers > 0 && this.#logEvents(bytes)) || this.#content(bytes);
      if (wrappers === MAX_WRAPPERS) throw new Error(`it is packed more than ${MAX_WRAPPERS} times over`);
      const parts = kind === 'gzip' ? [this.#gunzip(bytes)] : deaggregate(bytes);
      this.#spendLines(parts.length - 1);
      return parts.flatMap((part) => this.unpack(part, wrappers + 1));
    } catch (error) {
      // The layer outside holds the same data in far fewer bytes.
      if (wrappers > 0 && bytes.length > MIB) throw error;
      const reason = `the record cannot be read (it is kept here as base64): ${messageOf(error)}`;
      return [{ origin: 0, text: bytes.toString('base64'), unreadable: reason }];
    }
  }

  #gunzip(bytes: Buffer): Buffer {
    try {
      const content = gunzipSync(bytes, { maxOutputLength: Math.max(1, this.#bytesLeft) });
      this.#bytesLeft -= content.length;
      return content;
    } catch (error) {
      if (!(error instanceof RangeError)) throw new Error(`its gzip data is damaged (${messageOf(error)})`);
      this.#bytesLeft = 0;
      throw new Error(`it unpacks to more than the limit of ${MAX_UNPACKED_BYTES / MIB} MiB`);
    }
  }

  #spendLines(count: number): void {
    if (count > this.#linesLeft)
      throw new Error(`it holds more than the limit of ${MAX_UNPACKED_LINES} lines or values`);
    this.#linesLeft -= count;
  }

  /** Undefined unless the bytes are one or more batches from a CloudWatch Logs subscription. */
  #logEvents(bytes: Buffer): Entry[] | undefined {
    if (!bytes.includes('"logEvents"') || !bytes.includes('"messageType"') || !isUtf8(bytes)) return undefined;
    const text = bytes.toString();
    const whole = tryJson(text);
    const batches = whole === undefined ? validValuesIn(text, this.#linesLeft)?.map(tryJson) : [whole];
    if (!batches?.every(isLogBatch)) return undefined;
    return batches.flatMap((batch) => (batch.messageType === 'DATA_MESSAGE' ? this.#events(batch) : []));
  }

  #events({ logGroup, logStream, logEvents }: LogBatch): Entry[] {
    this.#spendLines(logEvents.length);
    return logEvents.flatMap((event): Entry[] => {
      const { format } = this.source;
      if (format === 'csv') return this.#content(Buffer.from(event.message));
      if (format === 'jsonl') return this.#values(event.message);
      const value = format === 'text' ? event.message.replace(FINAL_LINE_END, '') : { ...event, logGroup, logStream };
      return [{ origin: 0, value }];
    });
  }

  #content(bytes: Buffer): Entry[] {
    this.#spendLines(countLines(bytes));
    const { format } = this.source;
    if (format === 'csv') return this.#csv(bytes);
    if (format !== 'text' && bytes[0] === OPEN_BRACE && bytes.length <= MIB && isUtf8(bytes)) {
      // Nearly every record is one object on one line. A NUL would mean UTF-16.
      const json = bytes.toString().replace(FINAL_LINE_END, '');
      if (bytes[1] !== 0 && !json.includes('\n')) return this.#values(json);
    }
    if (bytes.length === 0 && format === 'text') return [{ origin: 0, value: '' }];
    const pieces = decodeAll(bytes, () => new LineDecoder(0));
    if (format === 'text') return pieces.flatMap((piece) => entriesIn(piece, (value) => [{ origin: 0, value }]));
    const indented = this.#indented(pieces);
    if (!indented) return this.#jsonLines(bytes);
    this.#spendLines(indented.length - 1);
    return indented.map((json) => ({ origin: 0, json }));
  }

  /** The values in the pieces, if they are JSON that cannot be read a line at a time. */
  #indented(pieces: readonly Piece[]): string[] | undefined {
    if (!pieces.every((piece) => 'bytes' in piece)) return undefined;
    const text = pieces.map((piece) => piece.bytes.toString()).join('');
    if (!text.slice(0, -1).includes('\n')) return undefined;
    if (isJson(text)) return [text];
    return INDENTED.test(text) ? validValuesIn(text, this.#linesLeft) : undefined;
  }

  #jsonLines(bytes: Buffer): Entry[] {
    const decoder = decodingText(() => new LineDecoder(0, 'jsonl'));
    const read = (pieces: Piece[]) =>
      pieces.flatMap((piece) => {
        if ('part' in piece) this.#spendLines(1);
        return entriesIn(piece, (line) => (line.trim() === '' ? [] : this.#values(line)));
      });
    const blocks: Entry[][] = [];
    for (let at = 0; at < bytes.length; at += BLOCK_BYTES)
      blocks.push(read(decoder.push(bytes.subarray(at, at + BLOCK_BYTES))));
    return blocks.flat().concat(read(decoder.end()));
  }

  /** The text has been counted as one line already. */
  #values(text: string): Entry[] {
    const entries = splitJson(text, 0, this.#linesLeft + 1);
    this.#spendLines(entries.length - 1);
    return entries;
  }

  #csv(bytes: Buffer): Entry[] {
    const { source, graph } = this;
    const options = { source, graph, origin: 0, headerOptional: true };
    const entries = decodeAll(bytes, (unicode) => new CsvDecoder({ ...options, unicode })) as Entry[];
    if (entries.length > 0 || source.columns || bytes.toString().trim() === '') return entries;
    throw new Error("it has no header above its row. Send one, or list every column in the source's columns");
  }
}

function decodeAll(bytes: Buffer, inner: (unicode: boolean) => Decoder) {
  const decoder = decodingText(inner);
  return decoder.push(bytes).concat(decoder.end());
}

function entriesIn(piece: Piece, ofLine: (line: string) => Entry[]): Entry[] {
  if (!('bytes' in piece)) return ['part' in piece ? piece.part : piece];
  return piece.bytes.toString().replace(FINAL_LINE_END, '').split(/\r?\n/).flatMap(ofLine);
}

function isLogBatch(value: unknown): value is LogBatch {
  const { messageType, logEvents } = (value ?? {}) as Partial<LogBatch>;
  if (messageType !== 'DATA_MESSAGE' && messageType !== 'CONTROL_MESSAGE') return false;
  return Array.isArray(logEvents) && logEvents.every((event) => typeof event?.message === 'string');
}

function tryJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function deaggregate(bytes: Buffer): Buffer[] {
  const parts: Buffer[] = [];
  let failure: Error | undefined;
  const record = { data: bytes.toString('base64') } as Parameters<typeof kpl.deaggregate>[0];
  kpl.deaggregate(
    record,
    true,
    (_, part) => parts.push(Buffer.from(part?.data ?? '', 'base64')),
    (error) => {
      failure ??= error;
    },
  );
  if (failure) throw new Error(`its KPL aggregate is damaged (${messageOf(failure)})`);
  return parts;
}
