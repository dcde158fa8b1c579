import { DeleteObjectsCommand, GetObjectCommand, ListObjectsV2Command, PutObjectCommand } from '@aws-sdk/client-s3';
import type { Blobs } from '../ports.js';
import { inGroupsOf } from './batching.js';
import type { Clients } from './clients.js';

const MAX_KEYS_PER_DELETE = 1000;

/** The role needs `s3:ListBucket`: without it, S3 reports a missing object as a denial. */
export function s3Blobs(clients: Pick<Clients, 's3'>, Bucket: string): Blobs {
  return {
    async put(Key, Body) {
      await clients.s3.send(new PutObjectCommand({ Bucket, Key, Body }));
    },

    async get(Key, range) {
      const Range = range && `bytes=${range.offset}-${range.offset + range.length - 1}`;
      try {
        const { Body } = await clients.s3.send(new GetObjectCommand({ Bucket, Key, Range }));
        return await Body?.transformToByteArray();
      } catch (error) {
        if ((error as Error).name === 'NoSuchKey') return undefined;
        throw error;
      }
    },

    async list(Prefix) {
      const names: string[] = [];
      let ContinuationToken: string | undefined;
      do {
        const page = await clients.s3.send(new ListObjectsV2Command({ Bucket, Prefix, ContinuationToken }));
        for (const { Key } of page.Contents ?? []) names.push(Key as string);
        ContinuationToken = page.NextContinuationToken;
      } while (ContinuationToken);
      return names;
    },

    async remove(names) {
      for (const group of inGroupsOf(MAX_KEYS_PER_DELETE, names)) {
        const Delete = { Objects: group.map((Key) => ({ Key })), Quiet: true };
        const { Errors: [failed] = [] } = await clients.s3.send(new DeleteObjectsCommand({ Bucket, Delete }));
        if (failed) throw new Error(`could not delete s3://${Bucket}/${failed.Key}: ${failed.Code}`);
      }
    },
  };
}
