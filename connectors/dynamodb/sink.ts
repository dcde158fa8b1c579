import { parseJson } from '../../formats/json/parse.js';
import { toJson } from '../../formats/json/stringify.js';
import { resourceName } from '../aws/deployment.js';
import type { Delivery, Rejection, SinkConnector, SinkOf } from '../connector.js';
import { linesOf, type SinkLine } from '../lines.js';
import { type RowWriter, rowWriter } from './client.js';

export const dynamodbSink: SinkConnector<SinkOf<'dynamodb'>, RowWriter> = {
  noun: 'the table',
  showsRepeats: false,
  inOrder: false,
  defaultTarget: (sink, deployment) => sink.table ?? resourceName(deployment.name, sink.name),
  connect: rowWriter,
  deliver: upsertLines,
};

async function upsertLines(table: RowWriter, sink: SinkOf<'dynamodb'>, delivery: Delivery): Promise<Rejection[]> {
  const { series, epoch } = delivery;
  // In a series, a line's number is comparable only within its lane, and an upgrade moves keys between lanes.
  // Epochs keep rising through an upgrade, so the epoch goes in front of the number.
  const base = series === undefined ? 0n : BigInt(epoch) * 10n ** 16n;
  const rejected: Rejection[] = [];
  const byKey = new Map<string, SinkLine[]>();
  for (const line of linesOf(delivery, series)) {
    const key = keyOf(line, sink.key);
    if (key === undefined) rejected.push({ line, reason: notARow(sink.key) });
    else if (byKey.has(key)) byKey.get(key)?.push(line);
    else byKey.set(key, [line]);
  }
  // Only each key's last record is written. If the table refuses it, the one before takes its place.
  for (let pending = [...byKey.values()]; pending.length > 0; ) {
    const latest = pending.map((ofKey) => ofKey.pop() as SinkLine);
    const rows = latest.map(({ json, seq }) => ({ json, seq: base + BigInt(seq) }));
    const refused = await table.upsert(rows);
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
