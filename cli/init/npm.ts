import { spawnSync } from 'node:child_process';

/** Returns why it failed, if it did. The arguments are our own words, so Windows' shell can take them as they are. */
export function npm(args: string[], cwd: string, { quiet }: { quiet: boolean }): string | undefined {
  const { status, error, stderr } = spawnSync('npm', args, {
    cwd,
    shell: process.platform === 'win32',
    stdio: quiet ? 'pipe' : ['ignore', 2, 2],
  });
  if (error) return `npm could not be started (${error.message})`;
  return status === 0 ? undefined : `npm ${args[0]} failed${quiet ? `: ${stderr.toString().trim()}` : ''}`;
}
