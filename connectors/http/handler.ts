import { type KinesisClient, PutRecordCommand } from '@aws-sdk/client-kinesis';
import { messageOf } from '../../base/errors.js';
import type { Step } from '../../pipeline/step.js';
import type { SourcePlan } from '../../planner/plan.js';
import { streamAddress } from '../kinesis/address.js';
import { httpIngest, type Ingest, type IngestResponse } from './ingest.js';

export interface HttpSourceOptions {
  /** Its `http` must be set. */
  source: SourcePlan;
  step: Step<'source'>;
  /** A name or an ARN. */
  stream: string;
  kinesis: KinesisClient;
}

/** The part of a function URL's event that is read. Lambda gives header names in lower case. */
export interface UrlEvent {
  requestContext: { http: { method: string } };
  headers?: Record<string, string | undefined>;
  body?: string;
  isBase64Encoded?: boolean;
}

/** Takes a source's HTTP requests, and stores their records in its Kinesis stream. */
export function sourceIngest({ source, step, stream, kinesis }: HttpSourceOptions): Ingest {
  return httpIngest({
    ...(source.http as NonNullable<SourcePlan['http']>),
    format: step.format,
    async put(PartitionKey, Data) {
      await kinesis.send(new PutRecordCommand({ ...streamAddress(stream), PartitionKey, Data }));
    },
    onError(error) {
      const line = {
        level: 'error',
        message: 'a request was not stored',
        source: source.name,
        cause: messageOf(error),
      };
      process.stderr.write(`${JSON.stringify(line)}\n`);
    },
  });
}

/** The handler behind a source's function URL. */
export function httpHandler(options: HttpSourceOptions): (event: UrlEvent) => Promise<IngestResponse> {
  const ingest = sourceIngest(options);
  return (event) =>
    ingest({
      method: event.requestContext.http.method,
      header: (name) => event.headers?.[name],
      body: [Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8')],
    });
}
