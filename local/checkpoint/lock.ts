import { createHash } from 'node:crypto';
import { realpathSync, rmSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UsageError } from '../../pipeline/errors.js';

/** A local socket, because the system frees one however its owner dies, and a process id can be reused. */
function addressOf(folder: string): string {
  const name = `shardline-${createHash('sha256').update(realpathSync(folder)).digest('hex').slice(0, 24)}`;
  if (process.platform === 'linux') return `\0${name}`;
  return process.platform === 'win32' ? `\\\\?\\pipe\\${name}` : join(tmpdir(), name);
}

function listen(address: string): Promise<Server | undefined> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EADDRINUSE' ? resolve(undefined) : reject(error),
    );
    server.listen(address, () => resolve(server));
  });
}

function isAnswered(address: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(address, () => resolve(true)).once('error', () => resolve(false));
    socket.unref();
  });
}

/** Claims a state directory against other runs on this machine. Returns what releases it. */
export async function lockFolder(folder: string): Promise<() => void> {
  const address = addressOf(folder);
  let server = await listen(address);
  // Only where the socket is a file can it outlive its owner.
  if (!server && address.startsWith('/') && !(await isAnswered(address))) {
    rmSync(address, { force: true });
    server = await listen(address);
  }
  if (!server)
    throw new UsageError(
      `The state directory ${folder} is in use by another run. Stop that one first, or give this one its own.`,
    );
  return () => server.close();
}
