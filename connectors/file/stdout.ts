import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const [STDOUT, STDERR] = [1, 2];
const WRITERS = ['write', 'writev', 'writeFile', 'appendFile'].flatMap((name) => [name, `${name}Sync`]);

let diversions = 0;
let isBypassed = false;
let isInstalled = false;

const isDiverted = () => diversions > 0 && !isBypassed;

export const isStdout = (path: string | undefined): boolean => path === '-' || path === '/dev/stdout';

/** Node cannot point a descriptor somewhere else, so the functions that write to it are replaced. */
function install(): void {
  isInstalled = true;
  const functions = fs as unknown as Record<string, (...args: unknown[]) => unknown>;
  for (const name of WRITERS) {
    functions[name] = new Proxy(functions[name], {
      apply: (write, self, [fd, ...rest]) => write.call(self, fd === STDOUT && isDiverted() ? STDERR : fd, ...rest),
    });
  }
  syncBuiltinESMExports();
  process.stdout.write = new Proxy(process.stdout.write, {
    apply(write, self, args) {
      if (!isDiverted()) return Reflect.apply(write, self, args);
      Reflect.apply(process.stderr.write, process.stderr, args);
      // After false, the writer would wait for a drain of the wrong stream.
      return true;
    },
  });
}

/** Sends what this thread prints to standard error instead, so that it cannot mix with data. Returns what undoes it. */
export function divertStdout(): () => void {
  if (!isInstalled) install();
  diversions++;
  return () => void diversions--;
}

/** The writes that `write` makes before it returns are data, and do reach standard output. */
export function undiverted<T>(write: () => T): T {
  isBypassed = true;
  try {
    return write();
  } finally {
    isBypassed = false;
  }
}
