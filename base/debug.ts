import { debuglog } from 'node:util';

const log = debuglog('shardline');

/** Writes a line to stderr when `NODE_DEBUG=shardline` is set. */
export function debug(message: string): void {
  log('%s', message);
}
