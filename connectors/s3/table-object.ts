import { GetObjectCommand } from '@aws-sdk/client-s3';
import { bufferOf } from '../../base/bytes.js';
import { type ObjectAddress, objectUrl } from '../../planner/plan.js';
import type { Clients } from '../aws/clients.js';
import type { WholeInput } from '../file/whole-input.js';

/** By HTTP status. A role that may not list the bucket is told 403 for an object that does not exist. */
const MISSING: Record<number, string> = {
  301: 'its bucket is in another region.',
  403: 'it does not exist, or reading it is not allowed.',
  404: 'it does not exist.',
};
const NOT_MODIFIED = 304;

/** A version is the object's URL and its ETag, so that another object is never taken for the same one. */
export function tableObject(clients: Pick<Clients, 's3'>, address: ObjectAddress): WholeInput {
  const start = `${objectUrl(address)} `;
  return {
    async read(known) {
      const IfNoneMatch = known?.startsWith(start) ? known.slice(start.length) : undefined;
      try {
        const request = new GetObjectCommand({ Bucket: address.bucket, Key: address.key, IfNoneMatch });
        const { Body, ETag } = await clients.s3.send(request);
        const bytes = bufferOf((await Body?.transformToByteArray()) ?? new Uint8Array());
        return start + ETag === known ? undefined : { version: start + ETag, bytes };
      } catch (error) {
        const status = (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode ?? 0;
        if (status === NOT_MODIFIED) return undefined;
        if (status in MISSING) return { missing: MISSING[status] };
        throw error;
      }
    },
  };
}
