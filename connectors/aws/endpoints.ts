import { UsageError } from '../../base/errors.js';

export const EMULATOR_REGION = 'us-east-1';
/** Accepted by emulators, and by nothing else. */
export const EMULATOR_CREDENTIALS = { accessKeyId: 'test', secretAccessKey: 'test' };

const SERVICE_HOST = /(^|\.)(amazonaws\.(com|com\.cn|eu)|aws|amazonwebservices\.(com\.cn|eu))\.?$/;
/** Link-local addresses and `fd00:ec2::`, where instances and containers are given their credentials. */
const METADATA_HOST = /^(169\.254\.\d+\.\d+|\[fd00:ec2:.*\]|\[::ffff:a9fe:.*\])$/;

/** Whether a URL's `hostname` is one of AWS's own, as opposed to an emulator's. */
export function isAwsHost(hostname: string): boolean {
  return SERVICE_HOST.test(hostname) || METADATA_HOST.test(hostname);
}

/** `origin` says where the user gave it. */
export function parseEndpoint(text: string, origin: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new UsageError(`${origin} must be a URL, like http://127.0.0.1:4566, but is "${text}".`);
}
