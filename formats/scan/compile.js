import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';

const FOLDER = 'formats/scan';
const OUTPUT = `${FOLDER}/binary.ts`;

/** Compiles the scanner into a module of base64, which any bundler can take. It is skipped if no source has changed. */
export async function compileScanner() {
  const sources = ['compile.js', 'layout.ts', ...readdirSync(`${FOLDER}/assembly`).map((name) => `assembly/${name}`)];
  const hash = createHash('sha256');
  for (const source of sources) hash.update(readFileSync(`${FOLDER}/${source}`));
  const heading = `// Made by compile.js from sources with the hash ${hash.digest('hex').slice(0, 16)}.\n`;
  if (existsSync(OUTPUT) && readFileSync(OUTPUT, 'utf8').startsWith(heading)) return;

  const { default: asc } = await import('assemblyscript/asc');
  const flags =
    '-O3 --enable simd --runtime stub --noAssert --disableWarning 217 --importMemory --use abort= --outFile out.wasm'.split(
      ' ',
    );
  const { error } = await asc.main([`${FOLDER}/assembly/index.ts`, ...flags], {
    stderr: process.stderr,
    // Biome cannot parse a decorator on a function, so the sources have it as a comment.
    readFile: (path) => (existsSync(path) ? readFileSync(path, 'utf8').replaceAll('// @inline', '@inline') : null),
    writeFile: (_, bytes) =>
      writeFileSync(OUTPUT, `${heading}export const BINARY: string = '${Buffer.from(bytes).toString('base64')}';\n`),
  });
  if (error) throw error;
}
