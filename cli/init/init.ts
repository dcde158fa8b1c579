import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { RunError, UsageError } from '../../base/errors.js';
import { cannot } from '../../connectors/file/system-error.js';
import { completed, dependsOn, readManifest, SCRIPTS } from './manifest.js';
import { npm } from './npm.js';
import { OWN_ROOT, OWN_TARBALL, packOwnPackage } from './own-package.js';

const TEMPLATE = join(OWN_ROOT, 'template');
const VENDORED = `vendor/${OWN_TARBALL}`;
/** Where the folder has one of these already, it is kept. Any other clash stops `init` before it writes. */
const OPTIONAL = ['.gitignore', 'README.md', 'tsconfig.json'];

export function init(folder: string, { install }: { install: boolean }): void {
  const exists = (name: string) => existsSync(join(folder, name));
  const files = new Map<string, Buffer | string>();
  for (const source of readdirSync(TEMPLATE)) {
    // npm leaves a file called .gitignore out of a package.
    const name = source === 'gitignore' ? '.gitignore' : source;
    if (!(OPTIONAL.includes(name) && exists(name))) files.set(name, readFileSync(join(TEMPLATE, source)));
  }
  const given = readManifest(join(folder, 'package.json'));
  const vendors = !dependsOn(given, 'shardline');
  const clashes = [...files.keys(), ...(vendors ? [VENDORED] : [])].filter(exists);
  if (clashes.length > 0) {
    throw new UsageError(
      `${folder === '.' ? 'This folder' : folder} already has ${clashes.join(', ')}. ` +
        'Nothing was changed. Name a new folder, as in: shardline init takings',
    );
  }
  if (vendors) files.set(VENDORED, packOwnPackage());
  const manifest = completed(given, `file:${VENDORED}`);
  files.set('package.json', `${JSON.stringify(manifest, null, 2)}\n`);
  for (const [name, content] of files) write(join(folder, name), content);
  console.error(`Wrote ${[...files.keys()].join(', ')}.`);

  const failure = install && npm(['install', '--include=dev', '--no-audit', '--no-fund'], folder, { quiet: false });
  if (failure) throw new RunError(`The project is in place, but ${failure}. Run npm install in ${folder} to finish.`);

  const command = (name: keyof typeof SCRIPTS, short: string) =>
    manifest.scripts?.[name] === SCRIPTS[name] ? short : `npx ${SCRIPTS[name].replace('&& ', '&& npx ')}`;
  const next = [
    ...(install ? [] : ['npm install']),
    command('test', 'npm test'),
    command('start', 'npm start'),
    command('emulate', 'npm run emulate'),
    'npx cdk synth',
  ];
  console.error(`\nNext${folder === '.' ? '' : `, in ${folder}`}:\n  ${next.join('\n  ')}`);
}

function write(path: string, content: Buffer | string): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  } catch (error) {
    throw new UsageError(cannot('write', path, error));
  }
}
