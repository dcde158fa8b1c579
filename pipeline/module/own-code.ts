import { readFileSync } from 'node:fs';
import { dirname, relative, sep } from 'node:path';

/** Whether a function's source text was written by the user, and not by a library or the bundler. */
export type IsOwnCode = (source: string) => boolean;

const HEADING = '\n// ';
const SOURCE_MAP = '\n//# sourceMappingURL=';

/** `inputs` are the bundled files as esbuild names them. The bundle is read only if the question is asked. */
export function ownCodeTest(modulePath: string, entry: string, inputs: readonly string[]): IsOwnCode {
  let ownCode: string | undefined;
  return (source) => {
    ownCode ??= readOwnCode(readFileSync(modulePath), dirname(entry), new Set(inputs));
    return ownCode.includes(source);
  };
}

/** esbuild heads the code of each file with a comment that holds its path. Its own helpers come before the first. */
function readOwnCode(bundle: Buffer, folder: string, inputs: Set<string>): string {
  const headings: { start: number; path: string }[] = [];
  for (let start = bundle.indexOf(HEADING); start >= 0; start = bundle.indexOf(HEADING, start + 1)) {
    const path = bundle.toString('utf8', start + HEADING.length, bundle.indexOf('\n', start + 1));
    if (inputs.has(path)) headings.push({ start, path });
  }
  // The path is taken from the pipeline's folder, because a project may itself lie inside a node_modules.
  const isOwn = (path: string) => !relative(folder, path).split(sep).includes('node_modules');
  const endOf = (index: number) => headings[index + 1]?.start ?? bundle.indexOf(SOURCE_MAP, headings[index].start);
  return headings.map(({ start, path }, at) => (isOwn(path) ? bundle.toString('utf8', start, endOf(at)) : '')).join('');
}
