import type { Delivery, Rejection, SinkConnector, SinkOf } from '../connector.js';
import { objectName } from '../lines.js';
import { type Blobs, s3Blobs } from './blobs.js';

export type ObjectWriter = Pick<Blobs, 'put'>;

/** Writes the lines as one object, named by the first line's number. */
export async function putLines(bucket: ObjectWriter, sink: { prefix: string }, lines: Delivery): Promise<Rejection[]> {
  await bucket.put(sink.prefix + objectName(lines.series, lines.first), lines.bytes);
  return [];
}

export const s3Sink: SinkConnector<SinkOf<'s3'>, ObjectWriter> = {
  noun: 'the bucket',
  showsRepeats: false,
  inOrder: false,
  defaultTarget: (sink, deployment) => sink.bucket ?? deployment.outputBucket ?? deployment.bucket,
  connect: s3Blobs,
  deliver: putLines,
  locate: (target, { prefix }) => ({ bucket: target.replace(/^arn:.*:/, ''), prefix }),
};
