import type { Entry } from '../inputs/logs.js';

export const LOG_LINE = /^(\d+) \[(\S+)\] uid=(\d+) bytes=(\d+) (.*)$/;

export function parseLine(line: string): Entry | undefined {
  const match = LOG_LINE.exec(line);
  if (!match) return undefined;
  return { ts: Number(match[1]), server: match[2], uid: Number(match[3]), bytes: Number(match[4]), msg: match[5] };
}
