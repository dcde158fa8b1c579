import { bufferOf } from '../../base/bytes.js';
import { RunError } from '../../base/errors.js';
import type { Delivery } from '../connector.js';
import { formatLine, opening, type SinkLine, textOf } from '../lines.js';
import type { OutgoingRecord } from './client.js';

/** Well under a shard's 1 MiB a second, so that a throttled put still makes progress. */
const RECORD_BYTES = 250_000;
/** A record holds 1 MiB with its partition key. */
const MAX_LINE_BYTES = 2 ** 20 - 256;
const PART_BYTES = 750_000;
/** Lines whose other parts have not come. Parts are sent together, so only a repeat or a crash leaves one waiting. */
const MAX_UNFINISHED_LINES = 64;

function partsOf(line: SinkLine): string[] {
  const bytes = Buffer.from(line.json, 'latin1');
  const parts = Math.ceil(bytes.length / PART_BYTES);
  return Array.from({ length: parts }, (_, part) => {
    const base64 = bytes.toString('base64', part * PART_BYTES, (part + 1) * PART_BYTES);
    return `${opening(line)},"part":${part},"parts":${parts},"base64":"${base64}"}`;
  });
}

/** The Kinesis records of a sink: several lines to a record, or several records to a line that fits in none. */
export function sinkRecords(delivery: Pick<Delivery, 'first' | 'bytes' | 'series'>): OutgoingRecord[] {
  const { first, series: lane } = delivery;
  // Latin-1 has one character for each byte, so lengths are sizes, and the bytes come back as they were.
  const lines = bufferOf(delivery.bytes).toString('latin1').split('\n');
  const records: OutgoingRecord[] = [];
  let [text, firstSeq] = ['', first];
  const flush = () => records.push({ data: Buffer.from(text, 'latin1'), partitionKey: String(firstSeq) });
  const add = (seq: number, part: string) => {
    if (text !== '' && text.length + part.length >= RECORD_BYTES) {
      flush();
      [text, firstSeq] = ['', seq];
    }
    text += `${part}\n`;
  };
  const named = lane && Buffer.from(lane).toString('latin1');
  for (let at = 0; at < lines.length - 1; at++) {
    const line = { seq: first + at, lane: named, json: lines[at] };
    const whole = formatLine(line);
    if (whole.length < MAX_LINE_BYTES) add(line.seq, whole);
    else for (const part of partsOf(line)) add(line.seq, part);
  }
  if (text !== '') flush();
  return records;
}

const LINE = /^\{"seq":(\d+)(?:,"lane":"([^"]*)")?,(?:"data":(.*)|"part":(\d+),"parts":(\d+),"base64":"([^"]*)")\}$/s;

/** Reads a Kinesis sink's records back into lines, in the order they come and with any repeats. */
export class SinkLineReader {
  readonly #unfinished = new Map<string, Map<number, Buffer>>();

  read(data: Uint8Array): SinkLine[] {
    return textOf(data)
      .split('\n')
      .flatMap((text) => (text === '' ? [] : this.#line(text)));
  }

  #line(text: string): SinkLine[] {
    const match = LINE.exec(text);
    if (!match) throw new RunError('the stream holds a record that no Shardline sink wrote. Give each sink its own.');
    const [, seq, lane, whole, part, parts, base64] = match;
    const json = whole ?? this.#join(`${lane}/${seq}`, Number(part), Number(parts), base64);
    return json === undefined ? [] : [{ seq: Number(seq), ...(lane === undefined ? {} : { lane }), json }];
  }

  #join(key: string, part: number, parts: number, base64: string): string | undefined {
    const found = (this.#unfinished.get(key) ?? new Map<number, Buffer>()).set(part, Buffer.from(base64, 'base64'));
    this.#unfinished.delete(key);
    if (found.size === parts) return Buffer.concat([...found].sort(([a], [b]) => a - b).map(([, b]) => b)).toString();
    const [oldest] = this.#unfinished.keys();
    if (this.#unfinished.size === MAX_UNFINISHED_LINES) this.#unfinished.delete(oldest);
    this.#unfinished.set(key, found);
    return undefined;
  }
}
