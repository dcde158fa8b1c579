import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseJsonl, project, shardline } from '../support/cli.js';

// Installing the project, and its own test, emulate and synth, need a registry: .ci/package.sh does those.
const init = (cwd: string, ...args: string[]) => shardline(['init', '--no-install', ...args], { cwd });
const manifestIn = (folder: string) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

test('init makes a project that runs, and that depends on a tarball of this copy', async () => {
  const parent = project();
  expect(await init(parent, 'My Shop')).toMatchObject({ code: 0, stdout: '' });
  const cwd = join(parent, 'My Shop');
  const { name, scripts, dependencies } = manifestIn(cwd);
  expect(name).toBe('my-shop');
  expect(dependencies).toEqual({ shardline: expect.stringMatching(/^file:vendor\/shardline-.*\.tgz$/) });
  const packed = execFileSync('tar', ['-tzf', dependencies.shardline.slice('file:'.length)], { cwd, encoding: 'utf8' });
  expect(packed.split('\n')).toEqual(
    expect.arrayContaining(['package/dist/cli/main.js', 'package/template/gitignore']),
  );
  expect(readdirSync(cwd)).toContain('.gitignore');

  const { code, stdout } = await shardline(scripts.start.split(' ').slice(1), { cwd });
  expect(code).toBe(0);
  expect(parseJsonl(stdout).map((row) => `${row.shop} ${row.orders} ${row.cents}`)).toEqual([
    ...['north 2 1230', 'harbour 2 1760', 'station 2 730'],
    ...['station 2 640', 'north 2 1720'],
    ...['harbour 2 2570', 'station 1 380', 'north 1 660'],
  ]);
});

test("init keeps an existing project's own files, scripts and versions", async () => {
  const given = {
    name: 'mine',
    scripts: { start: 'node server.js', test: 'echo "Error: no test specified" && exit 1' },
    devDependencies: { shardline: 'git+file:///somewhere', typescript: '5.9.2' },
  };
  const cwd = project({ 'package.json': JSON.stringify(given), 'README.md': 'Mine' });
  expect((await init(cwd)).stderr).toContain('npx shardline run pipeline.ts');
  expect(manifestIn(cwd)).toMatchObject({
    ...given,
    scripts: { start: 'node server.js', test: expect.stringContaining('pipeline.test.ts') },
  });
  expect(manifestIn(cwd).dependencies).toBeUndefined();
  expect(readdirSync(cwd)).not.toContain('vendor');
  expect(readFileSync(join(cwd, 'README.md'), 'utf8')).toBe('Mine');
});

test.each([
  ['a file that it would overwrite', 'pipeline.ts', 'already has pipeline.ts'],
  ['a package.json that is not JSON', 'package.json', 'Cannot read package.json'],
])('init changes nothing in a folder with %s', async (_, name, message) => {
  const cwd = project({ [name]: 'mine' });
  expect(await init(cwd)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readdirSync(cwd)).toEqual([name]);
  expect(readFileSync(join(cwd, name), 'utf8')).toBe('mine');
});
