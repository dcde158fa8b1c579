// The log entries of logs.ts, in the other forms that files come in.
import type { Input } from '../harness/cache.js';
import { type Entry, logs } from './logs.js';

export const gzipLogs = (count: number): Input => ({ ...logs(count), extension: 'jsonl.gz' });

/** The message is quoted, and one in ten holds a comma and quotes. It comes last, so that a loop can split on commas. */
export const csvLogs = (count: number): Input<Entry> => ({
  ...logs(count),
  extension: 'csv',
  header: 'ts,uid,server,bytes,msg',
  print: ({ ts, uid, server, bytes, msg }) =>
    `${ts},${uid},${server},${bytes},"${msg}${bytes % 10 === 0 ? ', ""retried""' : ''}"`,
});

export const textLogs = (count: number): Input<Entry> => ({
  ...logs(count),
  extension: 'log',
  print: ({ ts, uid, server, bytes, msg }) => `${ts} [${server}] uid=${uid} bytes=${bytes} ${msg}`,
});

/** The entries dealt alternately into two files. */
export function dealtLogs(count: number): Input[] {
  const all = logs(count);
  return ['even', 'odd'].map((name, turn) => ({
    name: `logs-${name}`,
    count: Math.floor((all.count + 1 - turn) / 2),
    *generate() {
      let n = 0;
      for (const entry of all.generate()) if (n++ % 2 === turn) yield entry;
    },
  }));
}
