import { RecordAggregator } from 'aws-kinesis-agg';
import { entriesOfRecord } from '../../dist/pipeline/kinesis-record.js';
import { graphWith, type Options } from './reading.js';

/** A KPL aggregate, made by AWS's library. */
export function aggregate(...parts: (string | Uint8Array)[]): Buffer {
  const aggregator = new RecordAggregator();
  for (const part of parts) aggregator.addUserRecord({ partitionKey: 'k', data: Buffer.from(part) });
  return aggregator.build().data;
}

export function unpack(data: string | Uint8Array, options: Options = {}) {
  return entriesOfRecord(graphWith(options).sources[0], Buffer.from(data), 'shard:1', 5);
}

/** The raw values, with `{ dead: REASON }` for what was refused. */
export const valuesIn = (data: string | Uint8Array, options?: Options) =>
  unpack(data, options).map((it) =>
    'json' in it ? JSON.parse(it.json) : 'value' in it ? it.value : { dead: it.unreadable },
  );
