import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Pipeline, type SourceOptions } from 'shardline';
import { afterAll, expect } from 'vitest';
import { type ReadOptions, readInputs } from '../../dist/connectors/file/input.js';
import type { Graph } from '../../dist/pipeline/graph.js';
import type { Chunk } from '../../dist/pipeline/input.js';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { entriesOf } from '../../dist/pipeline/source.js';

export type Options = SourceOptions<Record<string, unknown>, unknown>;
/** An entry with its line, or the end of a source. */
export type Seen = { line?: number; json?: string; value?: unknown; text?: string; unreadable?: string; end?: number };

const root = mkdtempSync(join(tmpdir(), 'shardline-files-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** A path in a new folder, and a file there if `content` is given. */
export function file(name: string, content?: string | Uint8Array): string {
  const path = join(mkdtempSync(join(root, 'f')), name);
  if (content !== undefined) writeFileSync(path, content);
  return path;
}

/** Text is UTF-8 and numbers are single bytes. */
export const bytes = (...parts: (string | number | Uint8Array)[]) =>
  Buffer.concat(parts.map((part) => (typeof part === 'number' ? Buffer.of(part) : Buffer.from(part))));

export function graphWith(...sources: Options[]): Graph {
  const pipeline = new Pipeline('test');
  for (const [number, options] of sources.entries()) pipeline.source(`in${number}`, options).sink(`out${number}`);
  return graphOf(pipeline);
}

export function seenIn(chunks: Chunk[]): Seen[] {
  return chunks.flatMap((chunk): Seen[] =>
    chunk.kind === 'signal'
      ? [{ end: chunk.source }]
      : entriesOf(chunk).map(({ origin, ...entry }) => ({ line: Number(origin) % 2 ** 40, ...entry })),
  );
}

export async function readPath(path: string, graph: Graph, options: Partial<ReadOptions> = {}): Promise<Seen[]> {
  const chunks: Chunk[][] = [];
  for await (const epoch of readInputs(graph, [{ source: 0, path }], { chunkBytes: 1 << 18, ...options })) {
    chunks.push(epoch.chunks);
  }
  const seen = seenIn(chunks.flat());
  expect(seen.pop()).toEqual({ end: 0 });
  return seen;
}

/** Reads a small file whole and a byte at a time, and checks that both give the same. */
export async function read(name: string, content: string | Uint8Array, source: Options | Graph = {}): Promise<Seen[]> {
  const path = file(name, content);
  const graph = 'sources' in source ? source : graphWith(source);
  const whole = await readPath(path, graph);
  expect(await readPath(path, graph, { chunkBytes: 1 })).toEqual(whole);
  return whole;
}

/** The records, with `line N: TEXT` for each that was refused. */
export const recordsOf = (seen: Seen[]) =>
  seen.map((it) => (it.unreadable ? `line ${it.line}: ${it.text}` : it.json ? JSON.parse(it.json) : it.value));

export const records = async (...args: Parameters<typeof read>) => recordsOf(await read(...args));
