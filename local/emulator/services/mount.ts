import { EventEmitter } from 'node:events';
import type { Server } from 'node:http';
import { createRequire } from 'node:module';
import type { Response, Service } from './service.js';

const require = createRequire(import.meta.url);

/**
 * Runs kinesalite or dynalite without a socket of its own. Neither hands out its store, which is needed to close
 * it and to drop old records, so the store is noted as it is made.
 */
export function mount<Store>(name: 'kinesalite' | 'dynalite', options: object): { service: Service; store: Store } {
  const db: { create(options: object): Store } = require(`${name}/db`);
  const { create } = db;
  const store = create(options);
  db.create = () => store;
  const server: Server = require(name)(options);
  db.create = create;

  const service: Service = ({ body, ...head }) =>
    new Promise((resolve) => {
      const headers: Response['headers'] = {};
      const request = Object.assign(new EventEmitter(), head);
      const response = {
        statusCode: 200,
        setHeader(header: string, value: string | number) {
          headers[header.toLowerCase()] = value;
        },
        end(data: string | Buffer | null) {
          resolve({ status: response.statusCode, headers, body: Buffer.from(data ?? '') });
        },
      };
      server.emit('request', request, response);
      if (body.length > 0) request.emit('data', body);
      request.emit('end');
    });
  return { service, store };
}
