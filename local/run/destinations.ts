import { resolve } from 'node:path';
import { bufferOf } from '../../base/bytes.js';
import { type Output, type OutputCursor, openOutput } from '../../connectors/file/output.js';
import { isStdout } from '../../connectors/file/stdout.js';
import type { Results } from './engine.js';

/** Where results go. Whatever has no path is kept in memory. '-' is standard output. */
export interface Bindings {
  /** By sink name. */
  outputs: Record<string, string>;
  deadLetters?: string;
  /** The dead letters' file is made only if there are any. */
  lazyDeadLetters?: boolean;
}

/** By sink name, and under '' for the dead letters. */
export type OutputCursors = Record<string, OutputCursor>;

const pathsOf = ({ outputs, deadLetters }: Bindings): [name: string, path: string][] => [
  ...Object.entries(outputs),
  ...(deadLetters === undefined ? [] : [['', deadLetters] as [string, string]]),
];

export const writesStdout = (bindings: Bindings): boolean => pathsOf(bindings).some(([, path]) => isStdout(path));

/** Absolute, in the form of `OutputCursors`. */
export function boundPaths(bindings: Bindings): Record<string, string> {
  return Object.fromEntries(pathsOf(bindings).map(([name, path]) => [name, path === '-' ? path : resolve(path)]));
}

/** A run's open outputs. */
export class Destinations {
  readonly #files = new Map<string, Output>();
  readonly #kept = new Map<string, string>();

  async open(bindings: Bindings, resume: OutputCursors | undefined, warn: (message: string) => void): Promise<void> {
    for (const [name, path] of pathsOf(bindings)) {
      const lazy = name === '' && bindings.lazyDeadLetters;
      this.#files.set(name, await openOutput(path, { resume: resume?.[name], lazy, warn }));
    }
  }

  write = async ({ outputs, deadLetters }: Results): Promise<void> => {
    for (const { sink, bytes } of deadLetters ? [...outputs, { sink: '', bytes: deadLetters }] : outputs) {
      const file = this.#files.get(sink);
      if (file) await file.write(bytes);
      else this.#kept.set(sink, this.kept(sink) + bufferOf(bytes).toString());
    }
  };

  /** The lines of a sink that has no file; '' names the dead letters. */
  kept(name: string): string {
    return this.#kept.get(name) ?? '';
  }

  /** Makes durable what has been written up to this call. */
  async sync(): Promise<OutputCursors> {
    return Object.fromEntries(
      await Promise.all([...this.#files].map(async ([name, file]) => [name, await file.sync()])),
    );
  }

  async close(): Promise<void> {
    await Promise.all([...this.#files.values()].map((file) => file.close()));
  }
}
