import type { Numbered } from '../../../engine/lane.js';
import { parseJson } from '../../../formats/json/parse.js';
import { toJson } from '../../../formats/json/stringify.js';
import type { SinkPlan } from '../../../planner/plan.js';
import type { Ports } from '../../ports.js';
import { DEAD_LETTERS, objectName } from '../dead-letters.js';
import { inRuns, putAll } from '../put.js';
import { formatLine, linesOf, type SinkLine, sinkRecords } from './lines.js';

/** A run of one sink's output, and where it stands among all that the sink gets. */
export interface Delivery extends Numbered {
  /** Set under `ordering: none`. */
  series: string | undefined;
  epoch: number;
}

/** A record that the destination can never take. Retrying it would stop the pipeline for good. */
interface Rejection {
  line: SinkLine;
  reason: string;
}

/** Lambda takes 6 MB in a call; the rest is room for the wrapping. */
const MAX_PAYLOAD_BYTES = 5_990_000;

/** Whether a second delivery of the same output shows. */
export const showsRepeats = (sink: SinkPlan): boolean => sink.type === 'kinesis' || sink.type === 'lambda';

export async function deliver(ports: Ports, sink: SinkPlan, delivery: Delivery): Promise<void> {
  const name = objectName(delivery.series, delivery.first);
  if (sink.type === 's3') return ports.sinks.putObject(sink.name, name, delivery.bytes);
  const lines = linesOf(delivery, delivery.series);
  if (sink.type === 'kinesis') return putAll(ports, { sink: sink.name }, sinkRecords(lines));

  const rejected = await (sink.type === 'lambda'
    ? invoke(ports, sink.name, lines)
    : upsert(ports, sink, lines, delivery));
  if (rejected.length === 0) return;
  const letters = rejected
    .sort((a, b) => a.line.seq - b.line.seq)
    .map(({ line, reason }) => ({
      step: sink.name,
      code: 'error',
      reason,
      origin: null,
      record: parseJson(line.json),
    }));
  const text = letters.map((letter) => `${toJson(letter)}\n`).join('');
  await ports.blobs.put(`${DEAD_LETTERS}sinks/${encodeURIComponent(sink.name)}/${name}`, Buffer.from(text));
  ports.telemetry.warn(`sink "${sink.name}" cannot take ${letters.length} of its records; they are dead letters.`);
}

async function invoke({ sinks }: Ports, sink: string, lines: SinkLine[]): Promise<Rejection[]> {
  const sized = lines.map((line) => ({ line, bytes: Buffer.byteLength(formatLine(line)) + 1 }));
  const fitting = sized.filter(({ bytes }) => bytes <= MAX_PAYLOAD_BYTES);
  for (const run of inRuns(fitting, ({ bytes }) => bytes, MAX_PAYLOAD_BYTES)) {
    const records = run.map(({ line }) => formatLine(line)).join(',');
    await sinks.invoke(sink, Buffer.from(`{"sink":${JSON.stringify(sink)},"records":[${records}]}`));
  }
  return sized
    .filter(({ bytes }) => bytes > MAX_PAYLOAD_BYTES)
    .map(({ line, bytes }) => ({ line, reason: `the record takes ${bytes} bytes, more than a Lambda call holds` }));
}

async function upsert(
  { sinks }: Ports,
  sink: SinkPlan & { type: 'dynamodb' },
  lines: SinkLine[],
  { series, epoch }: Delivery,
): Promise<Rejection[]> {
  // Lanes number their own output, and keys move between lanes in an upgrade; epochs rise through both.
  const base = series === undefined ? 0n : BigInt(epoch) * 10n ** 16n;
  const rejected: Rejection[] = [];
  const byKey = new Map<string, SinkLine[]>();
  for (const line of lines) {
    const key = keyOf(line, sink.key);
    if (key === undefined) rejected.push({ line, reason: notARow(sink.key) });
    else if (byKey.has(key)) byKey.get(key)?.push(line);
    else byKey.set(key, [line]);
  }
  // Only each key's last record is written. If the table refuses it, the one before takes its place.
  for (let pending = [...byKey.values()]; pending.length > 0; ) {
    const latest = pending.map((ofKey) => ofKey.pop() as SinkLine);
    const rows = latest.map(({ json, seq }) => ({ json, seq: base + BigInt(seq) }));
    const refused = await sinks.upsert(sink.name, rows);
    for (const { index, reason } of refused) rejected.push({ line: latest[index], reason });
    pending = refused.map(({ index }) => pending[index]).filter((ofKey) => ofKey.length > 0);
  }
  return rejected;
}

const notARow = (key: string[]) =>
  `a row must be an object${key.length > 0 ? ` with a string or number in ${key.join(' and ')}` : ''}`;

/** A sink without key fields is keyed by the record's number. */
function keyOf({ json, seq }: SinkLine, fields: string[]): string | undefined {
  if (!json.startsWith('{')) return undefined;
  if (fields.length === 0) return String(seq);
  const record = parseJson(json) as Record<string, unknown>;
  const values = fields.map((field) => record[field]);
  return values.every((value) => ['string', 'number', 'bigint'].includes(typeof value)) ? toJson(values) : undefined;
}
