import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { lockFolder } from '../../../dist/local/checkpoint/lock.js';
import { project, ROOT } from '../../support/cli.js';

/** Needs no privileges: the process finds every abstract socket's name free, as it would in a namespace of its own. */
const OWN_NAMES = `import { Server } from 'node:net';
const { listen } = Server.prototype;
Server.prototype.listen = function ({ path, ...rest }, done) {
  return listen.call(this, { ...rest, path: path.replace(/^\\0/, '\\0' + process.pid) }, done);
};`;

/** Starts a process that takes the lock and keeps it. */
function contend(folder: string, { prelude = OWN_NAMES, prefix = [] as string[] } = {}) {
  const script = `${prelude}
    import { lockFolder } from '${pathToFileURL(join(ROOT, 'dist/local/checkpoint/lock.js'))}';
    console.log(await lockFolder(process.argv[1]).then(() => 'held', (error) => error.message));
    process.stdin.resume();`;
  const [command, ...args] = [...prefix, process.execPath, '--input-type=module', '-e', script, folder];
  const child = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  return { child, answer: once(child.stdout, 'data').then(([text]) => String(text).trim()) };
}

function longFolder(): string {
  const folder = join(project(), 'a'.repeat(150), 'b'.repeat(150));
  mkdirSync(folder, { recursive: true });
  return folder;
}

test('of several starters that share only the directory, one takes over from a killed owner', async () => {
  const folder = longFolder();
  const owner = contend(folder);
  expect(await owner.answer).toBe('held');
  const starters = Array.from({ length: 4 }, () => contend(folder));
  owner.child.kill('SIGKILL');
  const answers = await Promise.all(starters.map(({ answer }) => answer));
  expect(answers.sort()).toEqual([...Array(3).fill(expect.stringContaining('in use by another run')), 'held']);
});

test('a lock that is released leaves nothing behind, and can be taken again', async () => {
  const folder = longFolder();
  (await lockFolder(folder))();
  expect(readdirSync(folder)).toEqual([]);
  expect(await contend(folder).answer).toBe('held');
});

test.skipIf(spawnSync('unshare', ['-rn', 'true']).status !== 0)(
  'a process in another network namespace is refused',
  async () => {
    const folder = project();
    onTestFinished(await lockFolder(folder));
    expect(await contend(folder, { prelude: '', prefix: ['unshare', '-rn'] }).answer).toContain(
      'in use by another run',
    );
  },
);
