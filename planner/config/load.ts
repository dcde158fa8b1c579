import { isUtf8 } from 'node:buffer';
import { existsSync, readFileSync } from 'node:fs';
import { extname } from 'node:path';
import { messageOf, UsageError } from '../../base/errors.js';
import type { Graph } from '../../pipeline/graph.js';
import { type Config, DEFAULT_CONFIG } from './config.js';

/** A config's text, and the name that errors call it by. */
export interface ConfigText {
  file: string;
  text: string;
}

/** Reads the given file or object, else the YAML file beside the pipeline. Undefined when there is none. */
export function findConfig(
  pipelineFile: string | undefined,
  config: string | object | undefined,
): ConfigText | undefined {
  if (typeof config === 'object') return { file: 'config', text: JSON.stringify(config, null, 2) };
  const file = config ?? (pipelineFile === undefined ? undefined : besidePipeline(pipelineFile));
  return file === undefined ? undefined : { file, text: decode(read(file)) };
}

/** The parser and its libraries load only when there is a config, because most runs have none. */
export async function loadConfig(
  pipelineFile: string | undefined,
  config: string | object | undefined,
  graph: Graph,
): Promise<Config> {
  const found = findConfig(pipelineFile, config);
  if (!found) return DEFAULT_CONFIG;
  const { parseConfig } = await import('./parse.js');
  return parseConfig(found.text, { file: found.file, graph, env: process.env });
}

/** The config's `env`, for a pipeline that reads it while loading. */
export async function loadEnv(
  pipelineFile: string | undefined,
  config: string | object | undefined,
): Promise<Config['env']> {
  const found = findConfig(pipelineFile, config);
  if (!found) return {};
  const { parseEnv } = await import('./parse.js');
  return parseEnv(found.text, { file: found.file, env: process.env });
}

function besidePipeline(pipelineFile: string): string | undefined {
  const base = pipelineFile.slice(0, pipelineFile.length - extname(pipelineFile).length);
  return [`${base}.yaml`, `${base}.yml`].find((file) => existsSync(file));
}

function read(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    const known: Record<string, string> = { ENOENT: 'there is no such file', EISDIR: 'it is a directory' };
    const cause = known[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new UsageError(`cannot read the config ${file}: ${cause}.`);
  }
}

/** Windows editors save as UTF-16 or Windows-1252 without saying so. */
function decode(bytes: Buffer): string {
  const utf16 = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  if (utf16) return new TextDecoder(utf16).decode(bytes);
  return new TextDecoder(isUtf8(bytes) ? 'utf-8' : 'windows-1252').decode(bytes);
}
