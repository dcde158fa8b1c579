import { DeleteObjectsCommand, GetObjectCommand, PutObjectCommand, paginateListObjectsV2 } from '@aws-sdk/client-s3';
import { inGroupsOf } from '../../base/batching.js';
import type { Clients } from '../aws/clients.js';

export interface BlobRange {
  blob: string;
  offset: number;
  length: number;
}

/** The objects of one bucket. */
export interface Blobs {
  put(name: string, bytes: Uint8Array): Promise<void>;
  /** Undefined when there is no such blob. A range is never empty. */
  get(name: string, range?: { offset: number; length: number }): Promise<Uint8Array | undefined>;
  /** Every name that starts with the prefix, ascending. */
  list(prefix: string): Promise<string[]>;
  /** Any number of names, which need not exist. */
  remove(names: string[]): Promise<void>;
}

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
      for await (const page of paginateListObjectsV2({ client: clients.s3 }, { Bucket, Prefix })) {
        for (const { Key } of page.Contents ?? []) names.push(Key as string);
      }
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
