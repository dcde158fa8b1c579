import { isAbsolute, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const FRAME = /^\s+at (?:async )?(?:.*? \()?(.+?)(?:\?.*)?:(\d+):\d+\)?$/gm;
const ENGINE =
  /[\\/](?:node_modules|dist[\\/](?:base|formats|state|pipeline|planner|engine|connectors|functions|operations|local|infra|cli))[\\/]|[\\/]runtime\.mjs$/;

/** `FILE:LINE` of the innermost call in the user's own code, if the stack has one. */
export function throwSiteOf(thrown: unknown): string | undefined {
  if (!(thrown instanceof Error) || typeof thrown.stack !== 'string') return undefined;
  for (const [, place, line] of thrown.stack.matchAll(FRAME)) {
    const path = place.startsWith('file:///') ? fileURLToPath(place) : place;
    if (!isAbsolute(path) || ENGINE.test(path)) continue;
    const near = relative(process.cwd(), path);
    return `${near.startsWith('..') ? path : near}:${line}`;
  }
  return undefined;
}
