import { createHash, randomBytes } from 'node:crypto';
import {
  closeSync,
  mkdirSync,
  openSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '../../base/errors.js';
import { cannot, codeOf } from '../../connectors/file/system-error.js';

const LOCK = 'lock';
/** A process that has just been killed takes a moment to lose its sockets. */
const TRIES = 20;
const RETRY_MS = 50;
/** What a file system says when it is read-only or cannot hold a socket, as some shared folders cannot. */
const NO_SOCKETS = ['EROFS', 'EPERM', 'ENOTSUP', 'EOPNOTSUPP', 'ENOSYS', 'EINVAL', 'EIO'];

type Release = () => void;

/**
 * Claims a state directory against other runs on this machine. Returns what releases it.
 *
 * The locks are listening sockets, because the system closes one however its owner dies, and a process id can be
 * reused or belong to another container.
 */
export async function lockFolder(folder: string): Promise<Release> {
  const held: Release[] = [];
  const release = () => {
    for (const one of held.splice(0).reverse()) one();
  };
  try {
    for (const claim of [claimName, claimInside]) held.push(await insist(claim, folder));
    return release;
  } catch (error) {
    release();
    throw error instanceof UsageError ? error : new UsageError(cannot('write', folder, error));
  }
}

async function insist(claim: (folder: string) => Promise<Release | undefined>, folder: string): Promise<Release> {
  for (let tried = 0; tried < TRIES; tried++) {
    const release = await claim(folder);
    if (release) return release;
    await sleep(RETRY_MS);
  }
  throw new UsageError(
    `The state directory ${folder} is in use by another run. Stop that one first, or give this one its own.`,
  );
}

/**
 * Claims a socket that has a name but no file. That works on any file system, but on Linux only within one network
 * namespace.
 */
async function claimName(folder: string): Promise<Release | undefined> {
  if (process.platform !== 'linux' && process.platform !== 'win32') return () => {};
  const name = `shardline-${createHash('sha256').update(realpathSync(folder)).digest('hex').slice(0, 24)}`;
  try {
    const server = await listen({ path: process.platform === 'linux' ? `\0${name}` : `\\\\?\\pipe\\${name}` });
    return () => server.close();
  } catch (error) {
    if (codeOf(error) === 'EADDRINUSE') return undefined;
    throw error;
  }
}

/**
 * A socket in the directory itself, which every container that shares the directory can reach.
 *
 * A run listens in a folder of its own and then renames that folder to `lock`. The rename succeeds only while `lock`
 * is missing or empty, so one of several starters wins. No two sockets have the same name, so removing a dead one
 * can never remove a live one.
 */
async function claimInside(folder: string): Promise<Release | undefined> {
  if (process.platform === 'win32') return () => {};
  const id = randomBytes(8).toString('hex');
  const [own, lock] = [join(folder, `${LOCK}-${id}`), join(folder, LOCK)];
  const short = shortPathTo(folder, id);
  let server: Server | undefined;
  try {
    mkdirSync(own);
    server = await listen({ path: join(short.path, `${LOCK}-${id}`, id), writableAll: true });
    for (const name of socketsIn(lock)) {
      if (await isDead(join(short.path, LOCK, name))) rmSync(join(lock, name), { force: true });
    }
    renameSync(own, lock);
  } catch (error) {
    server?.close();
    rmSync(own, { recursive: true, force: true });
    if (['ENOTEMPTY', 'EEXIST'].includes(codeOf(error) ?? '')) return undefined;
    if (!server && NO_SOCKETS.includes(codeOf(error) ?? '')) return () => {};
    throw error;
  } finally {
    short.close();
  }
  return () => {
    server.close();
    try {
      rmSync(join(lock, id));
      rmdirSync(lock);
    } catch {
      // The next run has already taken it, or will clear it away.
    }
  };
}

/** A short alias for the folder, because a socket's path may have only about 100 bytes. */
function shortPathTo(folder: string, id: string): { path: string; close(): void } {
  if (process.platform === 'linux') {
    const fd = openSync(folder, 'r');
    return { path: `/proc/self/fd/${fd}`, close: () => closeSync(fd) };
  }
  const path = `/tmp/shardline-${id}`;
  symlinkSync(realpathSync(folder), path);
  return { path, close: () => rmSync(path) };
}

function socketsIn(lock: string): string[] {
  try {
    return readdirSync(lock);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    throw error;
  }
}

function listen(options: { path: string; writableAll?: boolean }): Promise<Server> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once('error', reject).listen(options, () => resolve(server));
  });
}

/**
 * Only a refused connection shows that the owner is dead. Another error, such as a full backlog, may mean that it is
 * busy.
 */
function isDead(path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(path, () => {
      socket.destroy();
      resolve(false);
    }).on('error', (error) => resolve(codeOf(error) === 'ECONNREFUSED'));
  });
}
