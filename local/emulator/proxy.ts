import { streamNameOf } from '../../connectors/kinesis/address.js';
import { answerLambdaCall, type EntryFunction } from './lambda/api.js';
import { OUTPUT_COPIES } from './plan.js';
import { apiOf, jsonError, jsonOf, operationOf, type Service } from './services/service.js';

export interface ProxyOptions {
  /** Undefined until the first functions run. */
  entry(): EntryFunction | undefined;
  /** A stream has been written to. `stream` is undefined when the request did not say which in JSON. */
  onPut(stream: string | undefined): void;
  /** The deployment's bucket, and what to do before a blob is stored in it. */
  bucket: string;
  onBlob(name: string, bytes: Buffer): Promise<void>;
}

/**
 * The service behind the emulator's ports. It passes requests on to the backend and reports puts to streams and to the
 * bucket. It answers Lambda's control calls itself, and keeps the puts of file sinks out of the bucket.
 */
export function proxyOf(backend: Service, { entry, onPut, bucket, onBlob }: ProxyOptions): Service {
  const bucketPath = `/${bucket}/`;
  return async (request) => {
    const api = apiOf(request);
    const [path] = request.url.split('?');
    if (api === 'lambda' && !path.endsWith('/invocations')) {
      const split = entry();
      return split ? answerLambdaCall(request, split) : jsonError(503, 'ServiceException', 'The emulator is starting.');
    }
    if (api === 's3' && request.method === 'PUT' && path.startsWith(bucketPath)) {
      const name = decodeURIComponent(path.slice(bucketPath.length));
      await onBlob(name, request.body);
      if (name.startsWith(OUTPUT_COPIES)) return { status: 200, headers: {}, body: Buffer.alloc(0) };
    }
    const response = await backend(request);
    if (api === 'kinesis' && operationOf(request).startsWith('PutRecord')) {
      const { StreamARN, StreamName = StreamARN } = jsonOf<Record<string, unknown>>(request) ?? {};
      onPut(typeof StreamName === 'string' ? streamNameOf(StreamName) : undefined);
    }
    return response;
  };
}
