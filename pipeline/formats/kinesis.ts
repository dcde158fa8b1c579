import { isUtf8 } from 'node:buffer';
import { gunzipSync } from 'node:zlib';
import kpl from 'aws-kinesis-agg';
import { messageOf } from '../errors.js';
import type { Graph } from '../graph.js';
import type { Entry } from '../input.js';
import type { Step } from '../step.js';
import { CsvDecoder } from './csv/decoder.js';
import type { Decoder } from './decoder.js';
import { decodingText } from './encoding.js';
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
    if (count > this.#linesLeft) throw new Error(`it holds more than the limit of ${MAX_UNPACKED_LINES} lines`);
    this.#linesLeft -= count;
  }

  /** Undefined unless the bytes are a batch from a CloudWatch Logs subscription. */
  #logEvents(bytes: Buffer): Entry[] | undefined {
    if (!bytes.includes('"logEvents"') || !bytes.includes('"messageType"') || !isUtf8(bytes)) return undefined;
    const batch = tryJson(bytes.toString()) as Partial<LogBatch> | null | undefined;
    const { messageType, logGroup, logStream, logEvents } = batch ?? {};
    if (!Array.isArray(logEvents) || !logEvents.every((event) => typeof event?.message === 'string')) return undefined;
    if (messageType !== 'DATA_MESSAGE') return messageType === 'CONTROL_MESSAGE' ? [] : undefined;
    this.#spendLines(logEvents.length);
    return logEvents.flatMap((event): Entry[] => {
      const { format } = this.source;
      if (format === 'csv') return this.#content(Buffer.from(event.message));
      if (format === 'jsonl') return [{ origin: 0, json: event.message }];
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
      if (bytes[1] !== 0 && !json.includes('\n')) return [{ origin: 0, json }];
    }
    if (bytes.length === 0 && format === 'text') return [{ origin: 0, value: '' }];
    const pieces = decodeAll(bytes, () => new LineDecoder(0)).map((it) => ('bytes' in it ? it.bytes.toString() : it));
    const indented = format === 'text' ? undefined : valueOverLines(pieces);
    if (indented) return [{ origin: 0, json: indented }];
    return pieces.flatMap((piece): Entry[] => {
      if (typeof piece !== 'string') return [piece];
      const lines = piece.replace(FINAL_LINE_END, '').split(/\r?\n/);
      if (format === 'text') return lines.map((value) => ({ origin: 0, value }));
      return lines.filter((line) => line.trim() !== '').map((json) => ({ origin: 0, json }));
    });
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

/** The text of the pieces, if it is one JSON value that takes several lines. */
function valueOverLines(pieces: readonly (string | Entry)[]): string | undefined {
  if (pieces.some((piece) => typeof piece !== 'string')) return undefined;
  const text = pieces.join('');
  return text.slice(0, -1).includes('\n') && tryJson(text) !== undefined ? text : undefined;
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
