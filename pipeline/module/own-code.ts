import { readFileSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';

/** Whether a function's source text was written by the user, and not by a library or the bundler. */
export type IsOwnCode = (source: string) => boolean;

const HEADING = '\n// ';

/** `inputs` are the bundled files as esbuild names them. The bundle is read only if the question is asked. */
export function ownCodeTest(modulePath: string, entry: string, inputs: readonly string[]): IsOwnCode {
  let ownCode: string | undefined;
  return (source) => {
    ownCode ??= readOwnCode(readFileSync(modulePath), dirname(resolve(entry)), new Set(inputs));
    return ownCode.includes(source);
  };
}

/** esbuild heads the code of each file with a comment that holds its path. Its own helpers come before the first. */
function readOwnCode(bundle: Buffer, folder: string, inputs: Set<string>): string {
  // The source map is the last line, and often the larger part.
  const code = bundle.subarray(0, bundle.lastIndexOf('\n', -2));
  const headingAfter = (position: number) => {
    for (let start = code.indexOf(HEADING, position); start >= 0; start = code.indexOf(HEADING, start + 1)) {
      const path = code.toString('utf8', start + HEADING.length, code.indexOf('\n', start + 1));
      if (inputs.has(path)) return { start, path };
    }
    return undefined;
  };
  const parts: string[] = [];
  for (let heading = headingAfter(0); heading; ) {
    const next = headingAfter(heading.start + 1);
    if (!isLibrary(heading.path, folder)) parts.push(code.toString('utf8', heading.start, next?.start));
    heading = next;
  }
  return parts.join('');
}

/**
 * A project may itself lie inside a node_modules folder. Only then is the path made relative to the project, because
 * that is slow.
 */
function isLibrary(path: string, folder: string): boolean {
  const parts = folder.includes('node_modules') ? relative(folder, path).split(sep) : path.split('/');
  return parts.includes('node_modules');
}
