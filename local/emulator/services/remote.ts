import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { UsageError } from '../../../base/errors.js';
import { isAwsHost, parseEndpoint } from '../../../connectors/aws/endpoints.js';
import type { Service } from './service.js';

const TIMEOUT_MS = 60_000;

/** Parses the address of another emulator. `origin` says where the user gave it. */
export function emulatorUrl(text: string, origin: string): URL {
  const url = parseEndpoint(text, origin);
  if (isAwsHost(url.hostname)) {
    throw new UsageError(
      `${origin} is an address of AWS, and emulate never calls AWS. Give it LocalStack's, or use cdk deploy.`,
    );
  }
  return url;
}

/** Passes every request on to LocalStack or its like. */
export function remoteService(url: URL): { service: Service; close(): void } {
  const transport = url.protocol === 'https:' ? https : http;
  const agent = new transport.Agent({ keepAlive: true });
  const service: Service = ({ method, url: path, headers, body }) =>
    new Promise((resolve, reject) => {
      const { expect: _expect, 'transfer-encoding': _encoding, ...kept } = headers;
      const options = { method, path, agent, headers: { ...kept, host: url.host, 'content-length': body.length } };
      const request = transport.request(url, options, (response) => {
        const { statusCode: status = 500, headers } = response;
        buffer(response).then((body) => resolve({ status, headers, body }), reject);
      });
      request.setTimeout(TIMEOUT_MS, () => request.destroy(new Error(`no reply in ${TIMEOUT_MS / 1000} s`)));
      request.on('error', (error) => reject(new Error(`${url.origin}: ${error.message || 'cannot connect'}`)));
      request.end(body);
    });
  return { service, close: () => agent.destroy() };
}
