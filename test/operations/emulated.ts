import { project, shardline, startShardline, until } from '../support/cli.js';

/** The commands get no credentials, region or endpoint but the flag, as on a new user's machine. */
const BARE = {
  AWS_REGION: undefined,
  AWS_ACCESS_KEY_ID: undefined,
  AWS_SECRET_ACCESS_KEY: undefined,
  AWS_ENDPOINT_URL: undefined,
};

/** Serves `p.ts` from a new folder until the test file ends. */
export async function emulated(files, flags = []) {
  const cwd = project(files);
  const emulator = startShardline(['emulate', 'p.ts', ...flags], { cwd });
  await until(() => emulator.stderr.includes('Ready.') || emulator.child.exitCode !== null);
  const endpoint = /Serving .* at (http:\S+)/.exec(emulator.stderr)?.[1];
  if (!endpoint) throw new Error(emulator.stderr);
  const run = (args, stdin = '', env = {}) =>
    shardline([...args, '--endpoint', endpoint], { cwd, stdin, env: { ...BARE, ...env } });
  return {
    cwd,
    emulator,
    endpoint,
    run,
    /** Runs a command that must succeed. */
    async ok(args, stdin = '') {
      const result = await run(args, stdin);
      if (result.code !== 0) throw new Error(`${args.join(' ')} gave ${result.code}: ${result.stderr}`);
      return result;
    },
  };
}
