import { mapConcurrently } from '../../base/concurrent.js';
import type { SinkConnector, SinkOf, SourceConnector } from '../connector.js';
import { kinesisSource } from '../kinesis/connector.js';
import { s3Blobs } from '../s3/blobs.js';
import { type ObjectWriter, putLines } from '../s3/sink.js';
import { decodeEnvelope } from './envelope.js';

/** A function cannot open the user's files. The emulator reads them, and sends their chunks through a stream. */
export const fileSource: SourceConnector = {
  bounded: true,
  connect: kinesisSource.connect,
  decode: async ({ records }, { blobs }) =>
    (await mapConcurrently(records, ({ base64 }) => decodeEnvelope(Buffer.from(base64, 'base64'), blobs))).flat(),
};

/** The lines are put in the deployment's bucket. The emulator intercepts each put, and appends it to the file. */
export const fileSink: SinkConnector<SinkOf<'file'>, ObjectWriter> = {
  noun: 'a file, by way of the bucket',
  showsRepeats: false,
  inOrder: true,
  defaultTarget: (_, deployment) => deployment.bucket,
  connect: s3Blobs,
  deliver: putLines,
};
